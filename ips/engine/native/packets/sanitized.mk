# The extension under ASan and UBSan, for fuzzing rules from their text to their matches.

SANITIZE += -fPIC
$(ENGINE_SOURCES:%.c=build/sanitized/%.o): $(lastword $(MAKEFILE_LIST))

tests: build/sanitized/_native.so

build/sanitized/_native.so: ips/engine/_native$(EXTENSION_SUFFIX) build/sanitized/engine.a
	$(CC) -shared $(SANITIZE) $(BINDING).o build/sanitized/engine.a $(ENGINE_LIBS) -o $@
