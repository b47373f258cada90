# Builds the C and BPF parts beside the Python that loads them. `pip install` runs this too.

PYTHON ?= python3
CLANG ?= clang
CFLAGS ?= -O3 -g
OBJECTS := build/native

# $(call require,TEST,WHAT,DEBIAN PACKAGE,FEDORA PACKAGE)
require = $(if $(shell $(1) >/dev/null 2>&1 && echo found),,$(error \
    missing build dependency: $(2). Install $(3) (Debian, Ubuntu) or $(4) (Fedora, RHEL)))
python_config = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.$(1))')

PYTHON_HEADERS := $(call python_config,get_path("include"))
EXTENSION_SUFFIX := $(call python_config,get_config_var("EXT_SUFFIX"))

$(call require,command -v $(CC),a C compiler,gcc,gcc)
$(call require,command -v $(CLANG),clang (for the XDP program),clang,clang)
$(call require,command -v pkg-config,pkg-config,pkg-config,pkgconf)
$(call require,test -e $(PYTHON_HEADERS)/Python.h,Python's headers,python3-dev,python3-devel)
$(call require,pkg-config --exists libhs,Hyperscan,libhyperscan-dev or libvectorscan-dev,vectorscan-devel)
$(call require,pkg-config --exists libpcre2-8,PCRE2,libpcre2-dev,pcre2-devel)
$(call require,pkg-config --atleast-version=1.0 libbpf,libbpf 1.0 or later,libbpf-dev,libbpf-devel)
$(call require,pkg-config --exists libmnl,libmnl,libmnl-dev,libmnl-devel)

# There are two extensions, so that the root process loads no library that parses hostile text.
LIBRARIES := libhs libpcre2-8
FIREWALL_LIBRARIES := libbpf libmnl
C_STANDARD := -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -pthread -MMD -MP
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -fPIC

ENGINE := ips/engine/native
ENGINE_SOURCES := $(shell find $(ENGINE) -name '*.c' ! -path '*/firewall/*')
FIREWALL_SOURCES := $(wildcard $(ENGINE)/firewall/*.c) $(addprefix $(ENGINE)/,address.c ipv4.c bans/ban.c)
ALL_SOURCES = $(sort $(ENGINE_SOURCES) $(FIREWALL_SOURCES))
HEADERS := $(shell find $(ENGINE) bpf -name '*.h')
EXPORTS_firewall := $(patsubst $(ENGINE)/%,%,$(filter $(ENGINE)/firewall/%,$(HEADERS)))
EXPORTS_native := $(filter-out firewall/% bpf/%,$(HEADERS:$(ENGINE)/%=%))
TEST_PROGRAMS := $(patsubst %.c,build/%,$(shell find tests/native -name 'test_*.c' 2>/dev/null))

.PHONY: all tests
.SECONDARY:
all: ips/engine/_native$(EXTENSION_SUFFIX) ips/engine/_firewall$(EXTENSION_SUFFIX)

# Each part adds its own targets to `all` and `tests`, and may add to ENGINE_SOURCES and LIBRARIES.
include $(wildcard fipsring/*.mk bpf/*.mk $(ENGINE)/*/*.mk)

ENGINE_FLAGS := $(C_STANDARD) -I$(ENGINE) -Ibpf -Ifipsring/include \
    $(shell pkg-config --cflags $(LIBRARIES) $(FIREWALL_LIBRARIES))
ENGINE_LIBS := $(shell pkg-config --libs $(LIBRARIES)) -pthread -ldl -lm
FIREWALL_LIBS := $(shell pkg-config --libs $(FIREWALL_LIBRARIES)) -pthread

$(OBJECTS)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ENGINE_FLAGS) $(CFLAGS) -fPIC -fvisibility=hidden -c $< -o $@

# The script leaves an unchanged file alone, which spares the slow compilation below.
BINDING := $(OBJECTS)/binding$(basename $(EXTENSION_SUFFIX))
$(BINDING)_%.stamp: tools/emit_binding.py $(HEADERS)
	@mkdir -p $(@D)
	$(PYTHON) tools/emit_binding.py ips.engine._$* $(BINDING)_$*.c $(EXPORTS_$*)
	@touch $@
$(BINDING)_native.c $(BINDING)_firewall.c: %.c: %.stamp ;

$(BINDING)_native.o $(BINDING)_firewall.o: %.o: %.c
	$(CC) $(ENGINE_FLAGS) -O0 -fPIC -isystem $(PYTHON_HEADERS) -c $< -o $@

ips/engine/_native$(EXTENSION_SUFFIX): $(BINDING)_native.o $(ENGINE_SOURCES:%.c=$(OBJECTS)/%.o)
	$(CC) -shared $(CFLAGS) $(LDFLAGS) $^ $(ENGINE_LIBS) -o $@

ips/engine/_firewall$(EXTENSION_SUFFIX): $(BINDING)_firewall.o $(FIREWALL_SOURCES:%.c=$(OBJECTS)/%.o)
	$(CC) -shared $(CFLAGS) $(LDFLAGS) $^ $(FIREWALL_LIBS) -o $@

tests: $(TEST_PROGRAMS) build/sanitized/_native.so

build/sanitized/%.o: %.c native.mk
	@mkdir -p $(@D)
	$(CC) $(ENGINE_FLAGS) -Itests/native -Werror $(SANITIZE) -c $< -o $@

build/sanitized/engine.a: $(ALL_SOURCES:%.c=build/sanitized/%.o)
	@rm -f $@
	$(AR) rcs $@ $^

# For fuzzing that starts in Python, such as a rule's from its text to its matches.
build/sanitized/_native.so: $(BINDING)_native.o build/sanitized/engine.a
	$(CC) -shared $(SANITIZE) $^ $(ENGINE_LIBS) -o $@

build/tests/native/%: build/sanitized/tests/native/%.o build/sanitized/engine.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ $(ENGINE_LIBS) $(FIREWALL_LIBS) -o $@

# ThreadSanitizer cannot share a program with ASan.
RACE := -O1 -g -fsanitize=thread
tests: $(addprefix build/races/,bans/test_threads offload/test_threads ring/test_many_writers ring/test_workers)

build/raced/%.o: %.c native.mk
	@mkdir -p $(@D)
	$(CC) $(ENGINE_FLAGS) -Itests/native $(RACE) -c $< -o $@

build/raced/engine.a: $(ALL_SOURCES:%.c=build/raced/%.o)
	@rm -f $@
	$(AR) rcs $@ $^

build/races/%: build/raced/tests/native/%.o build/raced/tests/native/ring/one_address.o \
    build/raced/engine.a
	@mkdir -p $(@D)
	$(CC) $(RACE) $^ $(ENGINE_LIBS) $(FIREWALL_LIBS) -Wl,--wrap=mmap,--wrap=munmap -o $@

-include $(shell find $(OBJECTS) build/sanitized build/raced -name '*.d' 2>/dev/null)
