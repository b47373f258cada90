# The ban table's threads under ThreadSanitizer, which cannot share a program with ASan.

RACE_TEST := build/tests/native/bans/threads-tsan
RACE_SOURCES := tests/native/bans/test_threads.c $(ENGINE)/ipv4.c \
    $(wildcard $(ENGINE)/bans/*.c $(ENGINE)/address*.c)

$(RACE_TEST): $(RACE_SOURCES) $(ENGINE_HEADERS) tests/native/bans/recording_firewall.h
	@mkdir -p $(@D)
	$(CC) $(filter-out -MMD -MP,$(ENGINE_FLAGS)) -Itests/native -O1 -g -fsanitize=thread \
	    $(RACE_SOURCES) -lm -o $@
