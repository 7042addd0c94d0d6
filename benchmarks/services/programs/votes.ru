# Has the partner check a vote, and counts it in Redis. Each thread keeps its connections.
require "socket"

def ask(host, port, question)
  socket = Thread.current[host] ||= TCPSocket.new(ENV[host], port)
  socket.write(question)
  socket.readpartial(4096)
end

run(lambda do |_request|
  ask("PARTNER", 80, "GET / HTTP/1.1\r\nHost: partner\r\n\r\n")
  votes = ask("DATABASE", 6379, "*2\r\n$4\r\nINCR\r\n$5\r\nvotes\r\n")
  [votes.start_with?(":") ? 200 : 500, { "Content-Length" => "3" }, ["ok\n"]]
end)
