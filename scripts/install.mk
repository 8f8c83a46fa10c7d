# SPDX-License-Identifier: MIT
# make install, make uninstall and make deb. The Makefile includes this.

prefix ?= /usr/local
bindir ?= $(prefix)/bin
libdir ?= $(prefix)/lib
includedir ?= $(prefix)/include
datadir ?= $(prefix)/share
mandir ?= $(datadir)/man
docdir ?= $(datadir)/doc/flyrec
completiondir ?= $(datadir)/bash-completion/completions
# Where $(PYTHON) looks under the prefix already, or else the usual place, for PYTHONPATH.
pythondir ?= $(shell $(PYTHON) -c 'import site, sys, sysconfig; prefix = sys.argv[1]; \
	print(next((path for path in site.getsitepackages() if path.startswith(prefix + "/lib")), \
	sysconfig.get_path("platlib", "posix_prefix", {"platbase": prefix})))' '$(prefix)')
# The program finds it from its own path, so that an installed tree can be moved.
hookdir := $(dir $(patsubst %/,%,$(bindir)))lib/flyrec/python

VERSION := $(shell cut -s -d'"' -f2 lib/base/version.h)
HEADERS := $(wildcard lib/include/flyrec/*.h)
GUIDES := README COPYING Documentation/SECURITY $(wildcard Documentation/*.md Documentation/*.service)
HAS_ASCIIDOCTOR := $(shell command -v asciidoctor)
# Only a real installation by root changes the dynamic linker's cache.
LDCONFIG ?= $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),true,PATH="$$PATH:/sbin" ldconfig)

.PHONY: install uninstall deb

# $(call put,MODE,FOLDER,FILES)
put = install -D -m $(1) -t '$(DESTDIR)$(2)' $(3)

# $(call put_library,NAME,DESCRIPTION)
define put_library
$(call put,644,$(libdir),$(BUILD)/lib$(1).so.1)
ln -sf lib$(1).so.1 '$(DESTDIR)$(libdir)/lib$(1).so'
printf '%s\n' 'prefix=$(prefix)' 'libdir=$(libdir:$(prefix)/%=$${prefix}/%)' \
	'includedir=$(includedir:$(prefix)/%=$${prefix}/%)' '' 'Name: lib$(1)' 'Description: $(2)' \
	'Version: $(VERSION)' 'Cflags: -I$${includedir}' 'Libs: -L$${libdir} -l$(1)' \
	'Libs.private: -pthread' | install -D -m 644 /dev/stdin '$(DESTDIR)$(libdir)/pkgconfig/lib$(1).pc'
endef

install: all $(if $(HAS_ASCIIDOCTOR),doc)
	$(if $(filter /%,$(firstword $(prefix))),,$(error prefix must be an absolute path, not '$(prefix)'))
	$(call put,755,$(bindir),$(BUILD)/flyrec)
	$(call put_library,flyrec,The reader and recorder of Linux traces)
	$(call put_library,flyrec-annotate,Annotations for the recorder flyrec)
	$(call put,644,$(libdir),$(BUILD)/libflyrec-annotate.a)
	$(call put,644,$(includedir)/flyrec,$(HEADERS))
	$(call put,644,$(completiondir),tracecmd/completions/flyrec)
	$(call put,644,$(docdir),$(GUIDES))
	$(call put,644,$(docdir)/scriptlets,Documentation/scriptlets/*)
	$(RM) -r '$(DESTDIR)$(hookdir)/src'
	for file in $(HOOK_FILES:$(BUILD)/python/%=%) $(notdir $(HOOK)); do \
		install -D -m 644 $(BUILD)/python/$$file '$(DESTDIR)$(hookdir)'/$$file || exit; done
ifneq ($(HOOK),)
	$(call put,644,$(pythondir),$(HOOK) $(PYTHON_READER))
	$(call put,644,$(pythondir)/flyrec,lib/python/flyrec/*.py lib/python/flyrec/py.typed)
	$(call put,644,$(pythondir)/_flyrec-stubs,lib/python/_flyrec-stubs/*.pyi)
	$(call put,644,$(pythondir)/_flyrec_reader-stubs,lib/python/_flyrec_reader-stubs/*.pyi)
	@$(PYTHON) -c 'import site, sys; sys.exit(sys.argv[1] not in site.getsitepackages())' '$(pythondir)' || \
		echo "To import flyrec, $(PYTHON) needs PYTHONPATH=$(pythondir)." >&2
else
	@echo "The Python package is left out: it needs the headers of $(PYTHON) (python3-dev)." >&2
endif
ifneq ($(HAS_ASCIIDOCTOR),)
	$(call put,644,$(mandir)/man1,$(filter %.1,$(MAN_PAGES)))
	$(call put,644,$(mandir)/man3,$(filter %.3,$(MAN_PAGES)))
else
	@echo "The man pages are left out: they need asciidoctor." >&2
endif
	$(LDCONFIG)

# $(call remove,FOLDER,NAMES)
remove = rm -rf $(foreach name,$(2),'$(DESTDIR)$(1)'/$(name))
# The same for a folder of our own, which goes too unless somebody has added to it.
remove_all = $(remove); rmdir '$(DESTDIR)$(1)' 2>/dev/null || true

uninstall:
	$(call remove,$(bindir),flyrec)
	$(call remove,$(libdir),$(foreach name,libflyrec libflyrec-annotate, \
		$(name).so $(name).so.1 pkgconfig/$(name).pc) libflyrec-annotate.a)
	$(call remove_all,$(includedir)/flyrec,$(notdir $(HEADERS)))
	$(call remove,$(completiondir),flyrec)
	$(call remove_all,$(docdir),$(notdir $(GUIDES)) scriptlets)
	$(call remove_all,$(hookdir:/python=),python)
	@$(if $(HOOK),test -d '$(DESTDIR)$(pythondir)/flyrec' || \
		echo "No Python package is in $(pythondir); give the PYTHON that it was installed for." >&2)
	$(if $(pythondir),$(call remove,$(pythondir),flyrec \
		$(foreach name,_flyrec _flyrec_reader,$(name)-stubs $(name).*.so)))
	$(call remove,$(mandir),$(foreach page,$(notdir $(MAN_PAGES)), \
		man$(subst .,,$(suffix $(page)))/$(page)))
	$(LDCONFIG)

deb:
	+scripts/build-deb '$(BUILD)' $(VERSION)
