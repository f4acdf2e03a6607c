// The parts of libFuzzer's and AFL++'s interfaces. They are members of an archive, so a program has only those that it
// uses. They are in C because stable Rust has neither weak symbols nor `longjmp`.
#include <stddef.h>
#include <stdint.h>

typedef int test_one_input(const uint8_t *data, size_t size);

// What a program tells the runtime before the fork server starts. The runtime's `server::Traits` has the same bits.
enum { DEFERS_SERVER = 1, TAKES_BATCHES = 2, LOOPS = 4 };
void __brink_declare(unsigned traits);

// Defines a constructor that runs before the one that would start the fork server.
#define DECLARE(traits) __attribute__((constructor(2))) static void declare(void) { __brink_declare(traits); }

// Remembers the command line and the current folder, before the harness can change them.
void __brink_note_start(int argc, char **argv);
// Becomes `brink` if the command line asks for a search. Otherwise prepares for libFuzzer, and gives its callback.
test_one_input *__brink_hand_over(int *argc, char ***argv, test_one_input *test);
// Shows libFuzzer the counters of the source files that are loaded, and from now on those of any further ones.
void __brink_show_counters(void);

// Sets the seed of `LLVMFuzzerMutate`.
void __brink_seed_mutations(unsigned seed);
