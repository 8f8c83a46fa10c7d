/* SPDX-License-Identifier: MIT */
/* A probe as the user writes it: [PLACE:][PROVIDER:]FUNCTION[(ARGUMENT, ...)]. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

#define PROBE_MOST_ARGUMENTS 32
#define PROBE_MOST_MEMBERS 8
#define PROBE_LONGEST_NAME 255
/* Of a program's function: C++ and Rust put whole types into it. */
#define PROBE_LONGEST_SYMBOL 4096
/* The kernel's limit. */
#define PROBE_LONGEST_FIELD 32
#define PROBE_RESULT "ret"

struct probe_kind {
	bool is_user;
	bool is_return;
	bool is_usdt; /* also a user probe */
};

/* [FIELD=]ROOT[->MEMBER]...[:TYPE], where '.' is as good as '->' */
struct probe_argument {
	const char *field; /* or NULL */
	const char *root;
	const char *members[PROBE_MOST_MEMBERS];
	size_t member_count;
	const char *type; /* one of the kernel's, or NULL */
};

struct probe_spec {
	struct probe_kind kind;
	const char *place;    /* the file of a user probe; otherwise a module, or NULL */
	const char *provider; /* of a USDT probe */
	const char *function; /* or a USDT probe's name; in a file, it may be a glob */
	bool wants_all;	      /* "(*)" */
	bool has_list;
	struct probe_argument arguments[PROBE_MOST_ARGUMENTS];
	size_t argument_count;
	struct arena strings;
};

must_check struct error *probe_spec_parse(const char *text, struct probe_kind kind,
					  struct probe_spec **out);
void probe_spec_free(struct probe_spec *spec);
DEFINE_SCOPED(probe_spec, probe_spec_free);

/* The option that asks for it, such as "--kprobe". */
const char *probe_kind_flag(struct probe_kind kind);
/* N for "argN", and otherwise 0. */
unsigned int probe_argument_position(const struct probe_argument *argument);
