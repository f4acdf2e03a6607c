/* Parses JSON, and writes it back with indents. */
#include <stdint.h>

#include "cJSON.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    cJSON *value = cJSON_ParseWithLength((const char *)data, size);
    cJSON_free(cJSON_Print(value));
    cJSON_Delete(value);
    return 0;
}
