// Prints where it was loaded, as LTTng would log it, and where its functions and variables are.
#include <cstdio>
#include <link.h>
#include <pthread.h>

namespace shop {
struct Table {
    long rows[5];
    pthread_mutex_t lock;
} table;

#ifdef EDITED
int inserted(int a) { return a * a + 3 * a; }
#endif
int price(int item, const char *) { return item + 1; }
}  // namespace shop

extern "C" {
pthread_mutex_t audit_lock;
static int check(int a) { return a * 3; }
int render(int a) { return check(a) - 1; }
}

static int show_image(dl_phdr_info *info, size_t, void *) {
    unsigned long low = -1, high = 0;
    for (auto *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD) {
            low = part->p_vaddr < low ? part->p_vaddr : low;
            high = part->p_vaddr + part->p_memsz;
        }
    return printf("base %lx\nsize %lx\n", info->dlpi_addr + low, high - low);
}

int main() {
    dl_iterate_phdr(show_image, nullptr);
    printf("price %p\ncheck %p\nrender %p\n", shop::price, check, render);
    printf("audit_lock %p\ntable_lock %p\n", &audit_lock, &shop::table.lock);
}
