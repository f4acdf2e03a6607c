/* Parses YAML, and emits its events again. */
#include <stdint.h>

#include "yaml.h"

static int discard(void *context, unsigned char *text, size_t size) { return 1; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    yaml_parser_t parser;
    yaml_emitter_t emitter;
    if (!size || !yaml_parser_initialize(&parser)) return 0;
    if (yaml_emitter_initialize(&emitter)) {
        yaml_parser_set_input_string(&parser, data, size);
        yaml_emitter_set_output(&emitter, discard, NULL);
        for (yaml_event_t event; yaml_parser_parse(&parser, &event);) {
            int is_last = event.type == YAML_STREAM_END_EVENT;
            if (!yaml_emitter_emit(&emitter, &event) || is_last) break;
        }
        yaml_emitter_delete(&emitter);
    }
    yaml_parser_delete(&parser);
    return 0;
}
