# shellcheck shell=sh
# Runs the command that follows once. Prints what its sanitizers have logged, and the edges of each
# module. All of that leaves through standard output, since the files of a run may not outlive it.
folder=$(mktemp -d) || exit
trap 'rm -rf "$folder"' EXIT

options="log_path='$folder/log':coverage=1:coverage_dir='$folder':color=never:print_summary=0:print_stacktrace=1:symbolize=0"
options="$options:halt_on_error=0:handle_abort=1:handle_sigill=1:handle_sigtrap=1:detect_leaks=0"
options="$options:allocator_may_return_null=1:max_allocation_size_mb=1024:hard_rss_limit_mb=2048"
options="$options:stack_trace_format='frame|%o|%m'"
(
  # The limit is on processor time, so that a busy machine changes no result.
  # shellcheck disable=SC3045 # dash, bash and BusyBox all have this option.
  ulimit -t 2
  UBSAN_OPTIONS=$options ASAN_OPTIONS=$options exec "$@"
) >/dev/null 2>&1

cat "$folder"/log.* 2>/dev/null
for file in "$folder"/*.sancov; do
  [ -f "$file" ] || continue
  name=${file##*/}
  printf '\nmodule|%s\n' "${name%.*.sancov}"
  od -A n -v -j 8 -t x8 "$file"
done
exit 0
