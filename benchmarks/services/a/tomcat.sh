# Tomcat asks a distant PostgreSQL through HikariCP. Behind Caddy and HTTP/2, its pool has sixteen connections or two.
# Then it makes 240 kB of garbage a request, before and after a cache has filled its heap.
# HikariCP tests a connection that has lain idle, so with the large pool light loads are slower than heavy ones.
postgresql 60; box accounts 4
jars=$(printf ':/usr/share/java/%s.jar' HikariCP slf4j-api slf4j-nop postgresql tomcat10-{juli,catalina,coyote,util,util-scan,api,jni} \
  tomcat10-{servlet,annotations,jaspic}-api)
inside accounts java -Xms40m -Xmx40m -XX:+UseParallelGC -XX:-UseAdaptiveSizePolicy -XX:-UseGCOverheadLimit -XX:TieredStopAtLevel=1 \
  -XX:-UsePerfData -cp "/opt/bin$jars" Accounts 2>/tmp/run/tomcat.log & listening $NET.4 8000
clients $NET.4 8000 16 15 /dev/null /large-pool
web tomcat-roomy-heap $NET.4 8000 /statement
caddy_with "reverse_proxy $NET.4:8000"
multiplexed hikari-large-pool http://$NET.3:8080/large-pool
multiplexed hikari-small-pool http://$NET.3:8080/small-pool
limit front cgroup.kill 1
clients $NET.4 8000 1 1 /dev/null /fill-cache
web tomcat-full-heap $NET.4 8000 /statement
