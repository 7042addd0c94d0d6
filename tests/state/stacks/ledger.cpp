// The program of ledger.tar.xz: `ledger N` serves 5 × N requests, each in a thread, N at a time.
// Each waits for one mutex, whose holder sleeps. It gets there through code that it has compiled itself.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>
#include <vector>

namespace books {
struct Ledger {
  std::mutex mutex;
  __attribute__((noinline)) void audit() {
    if (usleep(40000)) abort();
  }
  __attribute__((always_inline)) void enter() { mutex.lock(); }
  __attribute__((noinline)) void post() {
    enter();
    audit();
    mutex.unlock();
    asm volatile("");
  }
};
}  // namespace books

static books::Ledger *ledger;
static void (*compiled)(void (*)());

static void handle() {
  ledger->post();
  asm volatile("");
}

int main(int, char **arguments) {
  // push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret
  const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
  void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  compiled = reinterpret_cast<void (*)(void (*)())>(memcpy(page, code, sizeof code));
  char name[64];
  snprintf(name, sizeof name, "/tmp/perf-%d.map", getpid());
  FILE *map = fopen(name, "w");
  fprintf(map, "%lx 8 void Shop.order(int)\n", reinterpret_cast<long>(page));
  fclose(map);

  ledger = new books::Ledger;
  for (int round = 0; round < 5; round++) {
    std::vector<std::thread> threads;
    for (int i = atoi(arguments[1]); i; i--) threads.emplace_back([] { compiled(handle), (void)sched_yield(); });
    for (auto &thread : threads) thread.join();
  }
}
