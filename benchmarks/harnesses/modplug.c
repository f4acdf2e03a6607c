/* Loads a module of any format, and mixes its first moments. */
#include <stddef.h>
#include <stdint.h>

#include "modplug.h"

enum { LONGEST = 16384 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static char sound[4096];
    ModPlugFile *module = size > LONGEST ? NULL : ModPlug_Load(data, size);
    if (!module) return 0;
    ModPlug_GetLength(module);
    ModPlug_Read(module, sound, sizeof sound);
    ModPlug_Unload(module);
    return 0;
}
