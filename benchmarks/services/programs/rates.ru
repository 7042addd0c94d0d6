# Asks the partner for a rate. Two paths wait for its answer in native code, as a database's driver does.
require "fiddle"
require "io/nonblock"
require "socket"

NATIVE_READS = { "/native-releasing" => false, "/native-keeping" => true }.transform_values do |keeps_lock|
  Fiddle::Function.new(Fiddle::Handle::DEFAULT["read"], %i[int voidp size_t], :ssize_t, need_gvl: keeps_lock)
end

run(lambda do |request|
  partner = Thread.current[:partner] ||= TCPSocket.new(ENV["PARTNER"], 80).tap { |socket| socket.nonblock = false }
  partner.write("GET / HTTP/1.1\r\nHost: partner\r\n\r\n")
  native_read = NATIVE_READS[request["PATH_INFO"]]
  native_read ? native_read.call(partner.fileno, "\0" * 4096, 4096) : partner.readpartial(4096)
  [200, { "Content-Length" => "3" }, ["ok\n"]]
end)
