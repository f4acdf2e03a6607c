CFLAGS ?= -O2

wavinfo: wavinfo.c
