# A NATS consumer that calls the partner for each message: mailer.rb SUBJECT THREADS
require "socket"

subject, threads = ARGV[0], Integer(ARGV[1])
BROKER = TCPSocket.new(ENV["BROKER"], 4222)
BROKER.setsockopt(:TCP, :NODELAY, true)

def send_mail(inbox)
  partner = Thread.current[:partner] ||= TCPSocket.new(ENV["PARTNER"], 80)
  partner.write("GET / HTTP/1.1\r\nHost: partner\r\n\r\n")
  partner.readpartial(4096)
  BROKER.write("PUB #{inbox} 4\r\nsent\r\n")
end

inboxes = Queue.new
threads.times { Thread.new { loop { send_mail(inboxes.pop) } } } if threads > 1
BROKER.write("CONNECT {\"verbose\":false}\r\nSUB #{subject} mailers 1\r\nPING\r\n")
BROKER.each_line do |line|
  case line.split
  in ["PONG"] then $stdout.syswrite("subscribed\n")
  in ["MSG", _, _, inbox, _] then threads > 1 ? inboxes.push(inbox) : send_mail(inbox)
  else next
  end
end
