"""Measurements that are no race between fuzzers on a program, and so no job for `brink compare`."""
