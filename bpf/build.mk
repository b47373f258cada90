# The XDP program lies beside the Python that loads it. Debian keeps <asm/types.h> by architecture.
XDP_OBJECT := ips/engine/firewall/drop.bpf.o

all: $(XDP_OBJECT)

$(XDP_OBJECT): bpf/drop.bpf.c $(wildcard bpf/*.h)
	$(CLANG) -target bpf -mcpu=v3 -std=gnu11 -ffreestanding -O2 -g -Wall -Wextra \
	    -fdebug-prefix-map="$(CURDIR)"=. -idirafter /usr/include/$(shell $(CC) -print-multiarch) \
	    $(shell pkg-config --cflags libbpf) -c $< -o $@
