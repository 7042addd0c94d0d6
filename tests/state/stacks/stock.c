/* A server that switches often: each request asks a helper eight times, and then holds a lock for 2 ms. */
#include <arpa/inet.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>
#define NAMED __attribute__((noinline, optimize("no-optimize-sibling-calls")))

static pthread_mutex_t stock = PTHREAD_MUTEX_INITIALIZER;

NAMED static void *answer_cache(void *end) {
  for (char byte; read((intptr_t)end, &byte, 1) == 1;) write((intptr_t)end, &byte, 1);
  return 0;
}
NAMED static void ask_cache(int end) { char byte = 0; write(end, &byte, 1); read(end, &byte, 1); }
NAMED static void write_journal(void) { usleep(2000); }
NAMED static void reserve_stock(void) { pthread_mutex_lock(&stock); write_journal(); pthread_mutex_unlock(&stock); }

NAMED static void *serve(void *client) {
  static const char answer[] = "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n";
  int ends[2];
  pthread_t helper;
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  pthread_create(&helper, 0, answer_cache, (void *)(intptr_t)ends[1]);
  for (char request[512]; read((intptr_t)client, request, sizeof request) > 0;) {
    for (int i = 0; i < 8; i++) ask_cache(ends[0]);
    reserve_stock();
    write((intptr_t)client, answer, sizeof answer - 1);
  }
  close((intptr_t)client); close(ends[0]);
  return 0;
}

int main(void) {
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  bind(listener, (void *)&(struct sockaddr_in){AF_INET, htons(8090)}, sizeof(struct sockaddr_in));
  listen(listener, 64);
  for (pthread_t thread;;) pthread_create(&thread, 0, serve, (void *)(intptr_t)accept(listener, 0, 0));
}
