$(call require,pkg-config --exists libmnl,libmnl,libmnl-dev,libmnl-devel)

LIBRARIES += libmnl
