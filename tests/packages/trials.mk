# Tries what `make dist` built, in fresh roots that stay in build/roots. The files here are named
# trial_*.py, so that `make test` leaves them out.

include packaging/dist.mk

ROOTS := build/roots
PYTEST := .venv/bin/pytest --verbose
LAST_RELEASE := $(shell sed -n 's/^release=//p' tools/build-release)

.PHONY: trial trials

trial: $(ROOTS)/bookworm $(HOST)/deb.done
	$(PYTEST) tests/packages/trial_life.py -k 'bookworm'

trials: all $(addprefix $(ROOTS)/,bullseye bookworm trixie with-rpm with-libraries with-opencl last-release) \
    $(WORK)/newest-python.done $(WORK)/aarch64/emulated.done
	$(PYTEST) tests/packages/trial_*.py

$(addprefix $(ROOTS)/,bullseye bookworm trixie):
	tests/packages/make-root $(@F) $@

added_rpm := rpm
added_opencl := pocl-opencl-icd ocl-icd-libopencl1
added_libraries := python3 libhyperscan5 libpcre2-8-0 libbpf1 libmnl0
$(ROOTS)/with-%: | $(ROOTS)/bookworm
	rm -rf $@.new
	cp -a $| $@.new
	cp /etc/resolv.conf /etc/hosts $@.new/etc
	unshare --mount --pid --fork chroot $@.new sh -c 'export DEBIAN_FRONTEND=noninteractive && \
	    apt-get -qq update && apt-get -qqy --no-install-recommends install $(added_$*)' >$@.log
	mv $@.new $@

$(ROOTS)/last-release:
	rm -rf $@.sources $@.new
	mkdir -p $@.sources
	git archive $(LAST_RELEASE) | tar -x -C $@.sources
	CFLAGS=-O0 MAKEFLAGS= make -C $@.sources install DESTDIR=$(CURDIR)/$@.new
	rm -r $@.sources
	mv $@.new $@

$(WORK)/newest-python.done: | $(WORK)/tools.done
	python packaging/conda_install.py $(folder) $(folder) linux-64 python
	@touch $@

# The Arm package's Python with pytest, and the C tests, all built for Arm.
ARM := $(CURDIR)/$(WORK)/aarch64
ARM_LIBRARIES := $(ARM)/libraries/lib:$(ARM)/emulated/lib
$(WORK)/aarch64/emulated.done: $(WORK)/aarch64/root.done
	rm -rf $(folder)
	cp -a $(ARM)/root/usr/lib/fips-ips $(folder)
	cp $(ARM)/python/lib/libgcc_s.so.1 $(folder)/lib # for hypothesis
	$(PIP) install --target $(folder)/lib/python$(BUNDLED_PYTHON)/site-packages --upgrade \
	    $(call only_wheels_for,aarch64) pytest pytest-timeout hypothesis
	cd $(ARM)/sources && PKG_CONFIG_LIBDIR=$(ARM)/libraries/lib/pkgconfig MAKEFLAGS= \
	    make -s -j$(shell nproc) -f native.mk $(call cross,aarch64) PYTHON=$(PYTHON) \
	    SANITIZE='-O2 -Wno-error -static-libgcc -Wl,-rpath,$(ARM_LIBRARIES),-rpath-link,$(ARM_LIBRARIES)' \
	    $$(find tests/native -name 'test_*.c' | sed 's|^|build/|; s|\.c$$||')
	@touch $@
