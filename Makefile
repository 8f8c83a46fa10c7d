# make            build/flyrec and build/libflyrec.so
# make sanitized  the program and the unit tests, under ASan and UBSan, in build/sanitized
# make helpers    the programs that the tests run, in build/helpers
# make doc        the man pages, in build/man

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

PACKAGES := libtracefs libtraceevent zlib libzstd libelf
# Optional, for small targets; LIBBPF=no leaves it out even where it is installed.
LIBBPF ?= $(shell $(PKG_CONFIG) --atleast-version=1.0 libbpf && echo yes)
ifeq ($(LIBBPF),yes)
PACKAGES += libbpf
FEATURES += -DHAVE_LIBBPF
endif
# As system headers, so that our warnings are not applied to them.
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
PACKAGE_LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES))

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-missing-field-initializers
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Ilib -Ilib/include $(FEATURES) \
	$(PACKAGE_CFLAGS) $(WARNINGS)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# One set of objects serves the program and the shared library. The version script lets nothing
# internal be interposed, so the compiler may inline as it does in a program.
CODE_FLAGS := -pthread -fPIC -fno-semantic-interposition
SONAME := libflyrec.so.1
VERSION_SCRIPT := lib/api/libflyrec.map

objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)))
LIBRARY_OBJECTS := $(call objects,lib/*/*.c lib/*/*/*.c)
API_OBJECTS := $(call objects,lib/api/*.c)
PROGRAM_OBJECTS := $(call objects,tracecmd/*.c)
UNIT_OBJECTS := $(call objects,utest/unit/*.c)
HELPER_OBJECTS := $(call objects,utest/helpers/*.c)
HELPERS := $(patsubst $(BUILD)/utest/%.o,$(BUILD)/%,$(HELPER_OBJECTS))
MAN_PAGES := $(patsubst Documentation/%.txt,$(BUILD)/man/%,$(wildcard Documentation/*.[1-8].txt))

LINK = $(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ $(PACKAGE_LIBS) $(LDLIBS)

.PHONY: all sanitized helpers doc clean source-flags
.SECONDARY: $(HELPER_OBJECTS)

all: $(BUILD)/flyrec $(BUILD)/libflyrec.so

sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g $(SANITIZERS)' \
		$(BUILD)/sanitized/flyrec $(BUILD)/sanitized/unit-tests

helpers: $(HELPERS)

doc: $(MAN_PAGES)

clean:
	rm -rf $(BUILD)

source-flags:
	@echo $(SOURCE_FLAGS)

$(BUILD)/flyrec: $(PROGRAM_OBJECTS) $(BUILD)/libflyrec.a
	$(LINK)

$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(BUILD)/libflyrec.a
	$(LINK)

$(BUILD)/helpers/kshark-events: LDLIBS += -lkshark
$(BUILD)/helpers/%: $(BUILD)/utest/helpers/%.o $(BUILD)/libflyrec.a
	@mkdir -p $(@D)
	$(LINK)

$(BUILD)/libflyrec.a: $(LIBRARY_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

# It takes from the archive, and depends on, only what the public calls need.
$(BUILD)/$(SONAME): $(API_OBJECTS) $(BUILD)/libflyrec.a $(VERSION_SCRIPT)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -shared -o $@ $(filter-out $(VERSION_SCRIPT),$^) \
		-Wl,-soname,$(SONAME),--version-script,$(VERSION_SCRIPT),-z,defs,--as-needed \
		$(PACKAGE_LIBS) $(LDLIBS)

$(BUILD)/libflyrec.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(CODE_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/man/%: Documentation/%.txt
	asciidoctor --backend manpage --attribute compat-mode --failure-level WARN --out-file $@ $<

-include $(patsubst %.o,%.d,$(LIBRARY_OBJECTS) $(PROGRAM_OBJECTS) $(UNIT_OBJECTS) $(HELPER_OBJECTS))
