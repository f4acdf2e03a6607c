/* Unpacks one MessagePack object. */
#include <msgpack.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    msgpack_unpack_next(&unpacked, (const char *)data, size, NULL);
    msgpack_unpacked_destroy(&unpacked);
    return 0;
}
