/* Decodes one CBOR item. */
#include <cbor.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct cbor_load_result result;
    cbor_item_t *item = cbor_load(data, size, &result);
    if (item) cbor_decref(&item);
    return 0;
}
