/* The input as a file, for libraries that read through callbacks. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static struct {
    const uint8_t *data;
    int64_t size, at;
} memory;

static void memory_open(const uint8_t *data, size_t size) {
    memory.data = data;
    memory.size = size;
    memory.at = 0;
}

static int64_t memory_read(void *to, int64_t count) {
    if (count <= 0 || memory.at >= memory.size) return 0;
    if (count > memory.size - memory.at) count = memory.size - memory.at;
    memcpy(to, memory.data + memory.at, count);
    memory.at += count;
    return count;
}

static int64_t memory_seek(int64_t offset, int whence) {
    int64_t from = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? memory.at : memory.size;
    if (offset < -from || offset > INT64_MAX - from) return -1;
    return memory.at = from + offset;
}
