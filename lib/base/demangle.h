/* SPDX-License-Identifier: MIT */
/* The names of C++ and Rust functions, as their source spells them. */
#pragma once

#include "base/buf.h"

/* A few bytes of a symbol can stand for any amount of text. A longer name ends in "...". */
#define LONGEST_DEMANGLED 4096

enum demangle_form {
	DEMANGLE_NAME,	    /* shop::Cart::total */
	DEMANGLE_SIGNATURE, /* shop::Cart::total(int) const; the same as the name in Rust */
};

/*
 * Appends the demangled @symbol, without any "@VERSION", and returns true. Appends nothing and
 * returns false if it is not mangled or is damaged, or if flyrec was built without libiberty.
 */
bool demangle(const char *symbol, enum demangle_form form, struct buf *out);
