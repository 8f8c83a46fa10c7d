# SPDX-License-Identifier: MIT
# make            build/flyrec, the libraries, and the hook for $(PYTHON) in build/python
# make python-reader  only the Python package's reader of traces, which needs fewer libraries
# make sanitized  the program, the unit tests and the fuzz targets, under ASan and UBSan, in build/sanitized
# make thread-sanitized  the program under ThreadSanitizer, for scripts/stress
# make helpers    the programs that the tests run, in build/helpers
# make check      the unit and command-line tests, as scripts/test --quick
# make compile_commands.json  the compiler's flags for each file, for editors
# make doc        the man pages, in build/man
# make install    into $(DESTDIR)$(prefix); make uninstall; make deb: see scripts/install.mk

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PYTHON ?= python3
# For the program that lists system calls, which runs on this machine even in a cross build.
CC_FOR_BUILD ?= cc

PACKAGES := libtracefs libtraceevent zlib libzstd libelf
# Optional, for small targets; LIBBPF=no and the like leave them out even where installed.
LIBBPF ?= $(shell $(PKG_CONFIG) --atleast-version=1.0 libbpf && echo yes)
ifeq ($(LIBBPF),yes)
PACKAGES += libbpf
FEATURES += -DHAVE_LIBBPF
endif
OPENSSL ?= $(shell $(PKG_CONFIG) --atleast-version=3.0 openssl && echo yes)
ifeq ($(OPENSSL),yes)
PACKAGES += openssl
FEATURES += -DHAVE_OPENSSL
endif
LIBDW ?= $(shell $(PKG_CONFIG) --exists libdw && echo yes)
ifeq ($(LIBDW),yes)
PACKAGES += libdw
SYMBOL_FEATURES += -DHAVE_LIBDW
endif
LIBLZMA ?= $(shell $(PKG_CONFIG) --exists liblzma && echo yes)
ifeq ($(LIBLZMA),yes)
PACKAGES += liblzma
SYMBOL_FEATURES += -DHAVE_LIBLZMA
endif
SQLITE ?= $(shell $(PKG_CONFIG) --atleast-version=3.38 sqlite3 && echo yes)
ifeq ($(SQLITE),yes)
PACKAGES += sqlite3
QUERY_FEATURES := -DHAVE_SQLITE
else
LEFT_OUT := $(BUILD)/lib/output/query/% $(BUILD)/utest/unit/test-query-%.o
endif
# libiberty has no file for pkg-config.
ifndef LIBIBERTY
LIBIBERTY := $(shell $(CC) -E -include libiberty/demangle.h -x c /dev/null >/dev/null 2>&1 && echo yes)
endif
ifeq ($(LIBIBERTY),yes)
OTHER_LIBS += -liberty
SYMBOL_FEATURES += -DHAVE_LIBIBERTY
endif
# Optional too. Without Python's headers, the command that builds a hook is all that is made.
PYTHON_HEADER := $(wildcard $(shell $(PYTHON) -c \
	'import sysconfig; print(sysconfig.get_path("include"))' 2>/dev/null)/Python.h)
HOOK := $(if $(PYTHON_HEADER),$(BUILD)/python/_flyrec$(shell $(PYTHON) -c \
	'import sysconfig; print(sysconfig.get_config_var("EXT_SUFFIX"))'))
OTHER_HOOKS := $(filter-out $(HOOK),$(wildcard $(BUILD)/python/_flyrec.*.so))
PYTHON_READER := $(HOOK:$(BUILD)/python/_flyrec%=$(BUILD)/python/_flyrec_reader%)
# The Python package's reader is built from the folders that read traces, which need only these.
READER_PACKAGES := zlib libzstd $(if $(filter yes,$(LIBLZMA)),liblzma)
# As system headers, so that our warnings are not applied to them.
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
PACKAGE_LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) $(OTHER_LIBS) -lm

WARNINGS := -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-missing-field-initializers
# The tests set WERROR=yes. Otherwise a newer compiler's warnings must not break a packager's build.
STRICTNESS := $(if $(filter yes,$(WERROR)),-Werror)
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Ilib -Ilib/include -Itracecmd $(FEATURES) \
	$(PACKAGE_CFLAGS) $(WARNINGS)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# One set of objects serves the program and the shared library. The version script lets nothing
# internal be interposed, so the compiler may inline as it does in a program.
CODE_FLAGS := -pthread -fPIC -fno-semantic-interposition
SONAME := libflyrec.so.1
VERSION_SCRIPT := lib/api/libflyrec.map
ANNOTATE_SONAME := libflyrec-annotate.so.1

objects = $(filter-out $(LEFT_OUT),$(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1))))
ANNOTATE_OBJECTS := $(call objects,lib/annotate/*.c)
LIBRARY_OBJECTS := $(filter-out $(ANNOTATE_OBJECTS) $(BUILD)/lib/python/%, \
	$(call objects,lib/*/*.c lib/*/*/*.c lib/*/*/*/*.c)) $(BUILD)/syscall-tables.o
READER_OBJECTS := $(filter-out %/plugins.o,$(filter $(addprefix $(BUILD)/,syscall-tables.o \
	$(addprefix lib/,base/% format/% event/% timeline/% analysis/% output/arrow/% api/warnings.o)), \
	$(LIBRARY_OBJECTS)))
API_OBJECTS := $(call objects,lib/api/*.c)
PROGRAM_OBJECTS := $(call objects,tracecmd/*.c tracecmd/*/*.c)
UNIT_OBJECTS := $(call objects,utest/unit/*.c)
FUZZ_OBJECTS := $(call objects,utest/fuzz/*.c utest/fuzz/drivers/*.c)
FUZZ_TARGETS := $(patsubst utest/fuzz/%.c,fuzz-%,$(wildcard utest/fuzz/*.c))
# scripts/fuzz links libFuzzer instead.
FUZZ_DRIVER ?= replay
HELPER_OBJECTS := $(call objects,utest/helpers/*.c)
HELPERS := $(patsubst $(BUILD)/utest/%.o,$(BUILD)/%,$(HELPER_OBJECTS))
# The hook's sources go with it, so that one can be built for any other interpreter.
HOOK_FILES := $(patsubst lib/python/startup/%,$(BUILD)/python/%,$(wildcard lib/python/startup/*.py)) \
	$(patsubst lib/%,$(BUILD)/python/src/%, \
		$(wildcard lib/annotate/*.[ch] lib/python/native/*.[ch]) lib/include/flyrec/annotate.h) \
	$(BUILD)/python/flyrec-preload.so
OLD_HOOK_SOURCES := $(filter-out $(HOOK_FILES), \
	$(wildcard $(BUILD)/python/src/*/*.[ch] $(BUILD)/python/src/*/*/*.[ch]))
MAN_PAGES := $(patsubst Documentation/%.txt,$(BUILD)/man/%,$(wildcard Documentation/*.[1-8].txt))

LINK = $(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ $(PACKAGE_LIBS) $(LDLIBS)

.PHONY: all python-reader sanitized thread-sanitized helpers guest-helpers doc check clean source-flags FORCE
.SECONDARY: $(HELPER_OBJECTS) $(FUZZ_OBJECTS)

all: $(BUILD)/flyrec $(BUILD)/libflyrec.so $(BUILD)/libflyrec-annotate.so \
	$(BUILD)/libflyrec-annotate.a $(HOOK_FILES) $(HOOK) $(OTHER_HOOKS) $(PYTHON_READER)

python-reader: $(PYTHON_READER)

sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g $(SANITIZERS)' \
		$(addprefix $(BUILD)/sanitized/,flyrec unit-tests $(FUZZ_TARGETS))
	ln -sfn ../python $(BUILD)/sanitized/python

thread-sanitized:
	$(MAKE) BUILD=$(BUILD)/$@ CFLAGS='-O1 -g -fsanitize=thread' $(BUILD)/$@/flyrec
	ln -sfn ../python $(BUILD)/$@/python

helpers: guest-helpers $(BUILD)/helpers/kshark-events
guest-helpers: $(filter-out %/kshark-events,$(HELPERS)) $(BUILD)/helpers/fail-call.so

doc: $(MAN_PAGES)

check:
	scripts/test --quick

clean:
	rm -rf $(BUILD)

source-flags:
	@echo $(SOURCE_FLAGS) $(SYMBOL_FEATURES) $(QUERY_FEATURES) \
		$(addprefix -isystem ,$(dir $(PYTHON_HEADER)))

compile_commands.json: FORCE
	scripts/list-compile-commands $(CC) $$($(MAKE) -s source-flags) >$@

$(BUILD)/flyrec: $(PROGRAM_OBJECTS) $(BUILD)/libflyrec.a
	$(LINK)

$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(filter-out %/main.o,$(PROGRAM_OBJECTS)) $(BUILD)/libflyrec.a
	$(LINK)

$(BUILD)/fuzz-%: $(BUILD)/utest/fuzz/%.o $(FUZZ_DRIVER:%=$(BUILD)/utest/fuzz/drivers/%.o) \
		$(BUILD)/libflyrec.a
	$(LINK)

$(BUILD)/helpers/kshark-events: LDLIBS += -lkshark
$(addprefix $(BUILD)/helpers/,annotated annotation-cost spans): $(BUILD)/helpers/%: \
		$(BUILD)/utest/helpers/%.o $(BUILD)/libflyrec-annotate.so
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $< -L$(BUILD) -Wl,-rpath,'$$ORIGIN/..' \
		-lflyrec-annotate
$(BUILD)/helpers/%: $(BUILD)/utest/helpers/%.o $(BUILD)/libflyrec.a
	@mkdir -p $(@D)
	$(LINK)

$(BUILD)/helpers/fail-call.so: $(BUILD)/utest/preload/fail-call.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $<

$(BUILD)/libflyrec.a: $(LIBRARY_OBJECTS)
$(BUILD)/libflyrec-reader.a: $(READER_OBJECTS)
$(BUILD)/libflyrec-annotate.a: $(ANNOTATE_OBJECTS)
$(BUILD)/%.a:
	rm -f $@
	$(AR) qcs $@ $^

# It takes from the archive, and depends on, only what the public calls need.
$(BUILD)/$(SONAME): $(API_OBJECTS) $(BUILD)/libflyrec.a $(VERSION_SCRIPT)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -shared -o $@ $(filter-out $(VERSION_SCRIPT),$^) \
		-Wl,-soname,$(SONAME),--version-script,$(VERSION_SCRIPT),-z,defs,--as-needed \
		$(PACKAGE_LIBS) $(LDLIBS)

# It cannot be unloaded, since threads that end call into it.
$(BUILD)/$(ANNOTATE_SONAME): $(ANNOTATE_OBJECTS) lib/annotate/libflyrec-annotate.map
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -shared -o $@ $(ANNOTATE_OBJECTS) \
		-Wl,-soname,$(ANNOTATE_SONAME),--version-script,$(lastword $^),-z,defs,-z,now,-z,nodelete

$(BUILD)/%.so: $(BUILD)/%.so.1
	ln -sf $(<F) $@

$(BUILD)/python/src/%: lib/%
	install -D -m 644 $< $@

$(BUILD)/python/%.py: lib/python/startup/%.py
	install -D -m 644 $< $@

# It is loaded into other programs, so it goes without CFLAGS, which may have a sanitizer.
# Their C library may be musl or an older glibc, so it names no version of a symbol (-nostdlib).
# Before 2.34, glibc has dlsym() in libdl.
$(BUILD)/python/flyrec-preload.so: $(wildcard lib/python/startup/*.c lib/annotate/*.h)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -Ilib -Ilib/include $(WARNINGS) $(STRICTNESS) -O2 -g -fPIC -shared \
		-U_FORTIFY_SOURCE -fno-stack-protector -fno-delete-null-pointer-checks -nostdlib \
		$(filter-out -fsanitize% -static %defs %no-undefined,$(LDFLAGS)) -o $@ $(filter %.c,$^) \
		-Wl,--no-as-needed $(filter /%,$(shell $(CC) -print-file-name=libdl.so.2)) -lgcc

$(HOOK): $(HOOK_FILES)
	CC='$(CC)' CFLAGS='$(WARNINGS) $(STRICTNESS)' $(PYTHON) $(BUILD)/python/build_hook.py

# A source that has left the tree would still be compiled into a hook, and count in its stamp.
$(HOOK) $(OTHER_HOOKS): $(if $(OLD_HOOK_SOURCES),remove-old-hook-sources)
.PHONY: remove-old-hook-sources
remove-old-hook-sources:
	$(RM) $(OLD_HOOK_SOURCES)

# A stale hook for another interpreter is removed, and built again if that is one of the tests'.
$(OTHER_HOOKS): $(HOOK_FILES)
	$(RM) $@
	for python in $(wildcard $(BUILD)/conda/*/bin/python); do \
		suffix=$$($$python -c 'import sysconfig; print(sysconfig.get_config_var("EXT_SUFFIX"))'); \
		[ "_flyrec$$suffix" != $(@F) ] || exec $$python $(BUILD)/python/build_hook.py; done

# It has its own copy of the library, so that pip can install it alone, and exports only its entry.
$(PYTHON_READER): $(wildcard lib/python/reader/*.[ch]) $(BUILD)/libflyrec-reader.a
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) -isystem $(dir $(PYTHON_HEADER)) $(STRICTNESS) $(CPPFLAGS) $(CFLAGS) \
		$(CODE_FLAGS) -fvisibility=hidden $(LDFLAGS) -shared -o $@ $(filter-out %.h,$^) \
		-Wl,--exclude-libs,ALL,--as-needed $(shell $(PKG_CONFIG) --libs $(READER_PACKAGES)) -lm

# flyrec carries libbpf's headers for scriptlets inside itself.
$(BUILD)/lib/sources/bpf/compile.o: SOURCE_FLAGS += \
	-DLIBBPF_INCLUDEDIR='"$(shell $(PKG_CONFIG) --silence-errors --variable=includedir libbpf)"'

$(BUILD)/lib/output/flames.o: lib/output/flames.js

# The only files that depend on libdw, liblzma or libiberty.
SYMBOL_OBJECTS := $(call objects,lib/base/demangle.c lib/base/xz.c lib/sources/perf/unwind-table.c \
	lib/sources/perf/cfi*.c utest/unit/test-demangle.c utest/unit/test-unpack.c utest/unit/test-unwind.c)
$(SYMBOL_OBJECTS): private SOURCE_FLAGS += $(SYMBOL_FEATURES)
$(SYMBOL_OBJECTS): $(BUILD)/symbol-flags

$(BUILD)/tracecmd/commands/query.o: private SOURCE_FLAGS += $(QUERY_FEATURES)
$(BUILD)/tracecmd/commands/query.o: $(BUILD)/query-flags

# Each changes with its flags, and only then.
$(BUILD)/query-flags: export FLAGS := $(QUERY_FEATURES)
$(BUILD)/symbol-flags: export FLAGS := $(SYMBOL_FEATURES)
$(BUILD)/flags: export FLAGS := $(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(CODE_FLAGS)
$(BUILD)/flags $(BUILD)/symbol-flags $(BUILD)/query-flags: FORCE
	@mkdir -p $(@D)
	@echo "$$FLAGS" | cmp -s - $@ || echo "$$FLAGS" >$@

$(BUILD)/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(STRICTNESS) $(CPPFLAGS) $(CFLAGS) $(CODE_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/syscall-tables.o: scripts/list-syscalls.c lib/analysis/syscall-names.h $(BUILD)/flags
	$(CC_FOR_BUILD) -o $(BUILD)/list-syscalls $< -l:libseccomp.so.2
	$(BUILD)/list-syscalls >$(@:.o=.c)
	$(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(CODE_FLAGS) -c -o $@ $(@:.o=.c)

$(BUILD)/man/%: Documentation/%.txt
	asciidoctor --backend manpage --attribute compat-mode --failure-level WARN --out-file $@ $<

include scripts/install.mk

-include $(patsubst %.o,%.d,$(LIBRARY_OBJECTS) $(ANNOTATE_OBJECTS) $(PROGRAM_OBJECTS) \
	$(UNIT_OBJECTS) $(FUZZ_OBJECTS) $(HELPER_OBJECTS))
