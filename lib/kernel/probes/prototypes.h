/* SPDX-License-Identifier: MIT */
/* The functions of the kernel and its modules as BTF has them, and how to read their arguments. */
#pragma once

#include "base/buf.h"
#include "base/strmap.h"
#include "kernel/probes/spec.h"

/* All zeroes has read nothing yet. */
struct prototypes {
	struct btf *kernel;
	ARRAY(struct btf *) modules;
	bool has_modules;
	struct strmap by_name;
	struct arena arena;
};

struct prototype {
	struct prototype *next; /* with the same name */
	const char *name;
	const char *module; /* "" for the kernel itself */
	const struct btf *btf;
	const struct btf_type *type;
};

/* How the kernel is to read one value. */
struct probe_fetch {
	struct buf place;     /* such as "+8($arg2)" */
	char type[32];	      /* such as "s32" */
	struct buf symbols;   /* of an enum: ", { VALUE, "NAME" }" for each */
	uint32_t signed_bits; /* the width of a signed bit field, which the kernel reads as unsigned
			       */
};

/*
 * Sets *@out, to NULL if BTF lacks the function. @module may be NULL. Fails with ERR_UNSUPPORTED
 * if this kernel has no BTF, or this build no libbpf.
 */
must_check struct error *prototypes_find(struct prototypes *prototypes, const char *module,
					 const char *function, const struct prototype **out);
void prototypes_release(struct prototypes *prototypes);

/* Appends it as C has it. */
void prototype_print(const struct prototype *prototype, bool with_result, struct buf *out);
/* From 0. NULL after the last, and "" for one with no name. */
const char *prototype_parameter(const struct prototype *prototype, size_t index);
/*
 * Whether that parameter is followed by a size_t, so that what it points to need not be a string.
 */
bool prototype_is_buffer(const struct prototype *prototype, size_t index);
bool prototype_returns_value(const struct prototype *prototype);
must_check struct error *prototype_fetch(const struct prototype *prototype, bool is_return,
					 const struct probe_argument *argument,
					 struct probe_fetch *fetch);

/* Has @fetch read at @offset from the address that it gives now. */
void probe_fetch_follow(struct probe_fetch *fetch, uint32_t offset);
