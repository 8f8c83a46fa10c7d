// SPDX-License-Identifier: MIT
#include "base/demangle.h"

#ifdef HAVE_LIBIBERTY

#include <setjmp.h>

/* Otherwise libiberty's header declares basename() again, differently. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* libiberty refuses a longer C++ symbol, to bound its use of the stack. */
#define LONGEST_MANGLED 1024

typedef int demangler(const char *symbol, int options, demangle_callbackref put, void *output);

struct output {
	struct buf *text;
	size_t room;
	jmp_buf full;
};

/* libiberty has no other way to stop, and a hostile symbol could print for years. */
static void put_text(const char *text, size_t len, void *opaque)
{
	struct output *output = opaque;

	buf_append(output->text, text, MIN(len, output->room));
	if (len > output->room)
		longjmp(output->full, 1);
	output->room -= len;
}

static bool run_demangler(demangler *run, const char *symbol, int options, struct buf *out)
{
	struct output output = { out, LONGEST_DEMANGLED };
	const size_t before = out->len;

	if (setjmp(output.full)) {
		buf_puts(out, "...");
		return true;
	}
	if (run(symbol, options, put_text, &output))
		return true;
	out->len = before;
	return false;
}

bool demangle(const char *symbol, enum demangle_form form, struct buf *out)
{
	int options = form == DEMANGLE_SIGNATURE ? DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP : 0;
	char bare[LONGEST_MANGLED + 1];
	size_t len = 0;

	if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R'))
		return false;
	for (; symbol[len] && symbol[len] != '@'; len++)
		if (len == LONGEST_MANGLED)
			return false;
	*(char *)mempcpy(bare, symbol, len) = '\0';
	/* Rust comes first, since its older symbols are also valid C++. */
	return run_demangler(rust_demangle_callback, bare, 0, out) ||
	       run_demangler(cplus_demangle_v3_callback, bare, options, out);
}

#else

bool demangle(const char *symbol, enum demangle_form form, struct buf *out)
{
	(void)symbol, (void)form, (void)out;
	return false;
}

#endif
