// SPDX-License-Identifier: MIT
#include "kernel/probes/prototypes.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/nearest.h"
#include "kernel/btf.h"
#include "kernel/tracing.h"

void probe_fetch_follow(struct probe_fetch *fetch, uint32_t offset)
{
	struct buf outer = { .failed = fetch->place.failed };

	buf_printf(&outer, "+%" PRIu32 "(%s)", offset, buf_string(&fetch->place));
	buf_release(&fetch->place);
	fetch->place = outer;
}

#ifdef HAVE_LIBBPF

#include <bpf/btf.h>

/* A larger enum prints as a number. */
#define MOST_SYMBOLS 512

/* The kernel's function stays ahead of a module's of the same name, as it does for kprobes. */
static struct error *add_prototype(struct prototypes *prototypes, struct prototype *one)
{
	size_t len = strlen(one->name);
	struct prototype *last = strmap_get(&prototypes->by_name, one->name, len);

	if (!last)
		return strmap_add(&prototypes->by_name, one->name, len, one);
	while (last->next)
		last = last->next;
	last->next = one;
	return NULL;
}

static struct error *index_functions(struct prototypes *prototypes, const struct btf *btf,
				     const char *module)
{
	uint32_t first = *module ? btf__type_cnt(prototypes->kernel) : 1;

	for (uint32_t id = first, end = btf__type_cnt(btf); id < end; id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (!btf_is_func(type))
			continue;

		struct prototype *one = arena_alloc(&prototypes->arena, sizeof(*one));
		const char *name = btf__name_by_offset(btf, type->name_off);

		if (!one)
			return error_nomem();
		*one = (struct prototype){ NULL, name, module, btf,
					   btf__type_by_id(btf, type->type) };
		TRY(add_prototype(prototypes, one));
	}
	return NULL;
}

static struct error *add_module(void *context, const char *module, struct btf **btf)
{
	struct prototypes *prototypes = context;
	const char *name = arena_string(&prototypes->arena, module, strlen(module));
	struct btf **kept = name ? array_push(&prototypes->modules) : NULL;

	if (!kept)
		return error_nomem();
	*kept = take_ptr(btf);
	return index_functions(prototypes, *kept, name);
}

static const struct prototype *look_up(const struct prototypes *prototypes, const char *module,
				       const char *function)
{
	const struct prototype *one = strmap_get(&prototypes->by_name, function, strlen(function));

	while (one && module && strcmp(one->module, module))
		one = one->next;
	return one;
}

struct error *prototypes_find(struct prototypes *prototypes, const char *module,
			      const char *function, const struct prototype **out)
{
	*out = NULL;
	if (!prototypes->kernel) {
		TRY(btf_read_kernel(BTF_DIRECTORY, &prototypes->kernel));
		TRY(index_functions(prototypes, prototypes->kernel, ""));
	}
	if (!prototypes->has_modules && !look_up(prototypes, module, function)) {
		prototypes->has_modules = true;
		TRY(btf_read_modules(BTF_DIRECTORY, prototypes->kernel, add_module, prototypes));
	}
	*out = look_up(prototypes, module, function);
	return NULL;
}

static const char *name_of(const struct btf *btf, uint32_t offset)
{
	return btf__name_by_offset(btf, offset);
}

/* Ends in a space or a '*', ready for a name. */
static void print_type(const struct btf *btf, uint32_t id, struct buf *out)
{
	const struct btf_type *type = btf__type_by_id(btf, id);
	const char *name = id ? name_of(btf, type->name_off) : "void";

	if (btf_is_ptr(type) || btf_is_array(type)) {
		print_type(btf, btf_is_ptr(type) ? type->type : btf_array(type)->type, out);
		buf_putc(out, '*');
	} else if (btf_is_mod(type)) {
		if (btf_is_const(type) && !btf_is_ptr(btf__type_by_id(btf, type->type)))
			buf_puts(out, "const ");
		print_type(btf, type->type, out);
	} else if (btf_is_func_proto(type)) {
		buf_puts(out, "function ");
	} else {
		if (btf_is_composite(type) || btf_is_fwd(type))
			buf_puts(out, btf_is_union(type) || (btf_is_fwd(type) && btf_kflag(type))
					      ? "union "
					      : "struct ");
		buf_printf(out, "%s%s ", btf_is_any_enum(type) ? "enum " : "",
			   *name ? name : "{...}");
	}
}

void prototype_print(const struct prototype *prototype, bool with_result, struct buf *out)
{
	const struct btf_param *parameters = btf_params(prototype->type);

	if (with_result)
		print_type(prototype->btf, prototype->type->type, out);
	buf_printf(out, "%s(", prototype->name);
	for (uint32_t i = 0; i < btf_vlen(prototype->type); i++) {
		buf_puts(out, i ? ", " : "");
		if (parameters[i].type)
			print_type(prototype->btf, parameters[i].type, out);
		buf_puts(out, parameters[i].type ? name_of(prototype->btf, parameters[i].name_off)
						 : "...");
	}
	buf_puts(out, btf_vlen(prototype->type) ? ")" : "void)");
}

const char *prototype_parameter(const struct prototype *prototype, size_t index)
{
	const struct btf_param *parameters = btf_params(prototype->type);

	if (index >= btf_vlen(prototype->type) || !parameters[index].type)
		return NULL;
	return name_of(prototype->btf, parameters[index].name_off);
}

bool prototype_returns_value(const struct prototype *prototype)
{
	return prototype->type->type;
}

/* Without typedefs and qualifiers. */
static const struct btf_type *bare(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	while (btf_is_mod(type) || btf_is_typedef(type))
		type = btf__type_by_id(btf, type->type);
	return type;
}

bool prototype_is_buffer(const struct prototype *prototype, size_t index)
{
	const struct btf_param *parameters = btf_params(prototype->type);
	const struct btf *btf = prototype->btf;

	return prototype_parameter(prototype, index + 1) &&
	       btf_is_ptr(bare(btf, parameters[index].type)) &&
	       !strcmp(name_of(btf, btf__type_by_id(btf, parameters[index + 1].type)->name_off),
		       "size_t");
}

/* Where the way from an argument through its members has got to. */
struct walk {
	const struct btf *btf;
	const struct btf_type *type;
	struct probe_fetch *fetch;
	bool is_in_memory; /* at @bit_offset from the address that @fetch gives */
	uint32_t bit_offset;
	uint32_t bit_count; /* of a bit field */
};

static uint32_t size_of(const struct btf *btf, const struct btf_type *type)
{
	return btf_is_ptr(type) ? btf__pointer_size(btf) : type->size;
}

static struct error *start_at_parameter(const struct prototype *prototype,
					const struct probe_argument *argument, struct walk *walk)
{
	const struct btf *btf = prototype->btf;
	size_t word = btf__pointer_size(btf), index = 0;
	const char *name;

	while ((name = prototype_parameter(prototype, index)) && strcmp(name, argument->root))
		index++;
	if (!name)
		index = (size_t)probe_argument_position(argument) - 1;
	if (!prototype_parameter(prototype, index))
		return error_new(ERR_USAGE, "there is no argument '%s'", argument->root);

	/* A large result is written through a hidden first argument. */
	bool is_moved = size_of(btf, bare(btf, prototype->type->type)) > 2 * word;

	for (size_t i = 0; i <= index; i++) {
		walk->type = bare(btf, btf_params(prototype->type)[i].type);
		is_moved |= size_of(btf, walk->type) > word || !size_of(btf, walk->type);
	}
	if (is_moved)
		return error_new(ERR_UNSUPPORTED,
				 "'%s' cannot be found, since a value up to it does not take "
				 "exactly one register; choose earlier arguments",
				 argument->root);
	buf_printf(&walk->fetch->place, "$arg%zu", index + 1);
	return NULL;
}

static struct error *start_at_result(const struct prototype *prototype, struct walk *walk)
{
	walk->type = bare(walk->btf, prototype->type->type);
	if (!prototype_returns_value(prototype))
		return error_new(ERR_USAGE, "the function returns nothing");
	if (size_of(walk->btf, walk->type) > btf__pointer_size(walk->btf))
		return error_new(ERR_UNSUPPORTED,
				 "the result does not fit a register; write %s() to do without it",
				 prototype->name);
	buf_puts(&walk->fetch->place, "$retval");
	return NULL;
}

/* Also inside members that have no name. */
static bool find_member(struct walk *walk, const struct btf_type *outer, struct nearest *nearest)
{
	for (uint32_t i = 0; btf_is_composite(outer) && i < btf_vlen(outer); i++) {
		const char *name = name_of(walk->btf, btf_members(outer)[i].name_off);
		const struct btf_type *type = bare(walk->btf, btf_members(outer)[i].type);

		if (!strcmp(name, nearest->typed)) {
			walk->type = type;
			walk->bit_count = btf_member_bitfield_size(outer, i);
		} else if (*name) {
			nearest_offer(nearest, name);
			continue;
		} else if (!find_member(walk, type, nearest)) {
			continue;
		}
		walk->bit_offset += btf_member_bit_offset(outer, i);
		return true;
	}
	return false;
}

static struct error *enter_member(struct walk *walk, const char *name)
{
	struct nearest nearest = { .typed = name };

	if (btf_is_ptr(walk->type)) {
		if (walk->is_in_memory)
			probe_fetch_follow(walk->fetch, walk->bit_offset / 8);
		walk->type = bare(walk->btf, walk->type->type);
		walk->is_in_memory = true;
		walk->bit_offset = 0;
	}
	if (!walk->is_in_memory || !btf_is_composite(walk->type))
		return error_new(ERR_USAGE, "what comes before '->%s' points to no known structure",
				 name);
	if (find_member(walk, walk->type, &nearest))
		return NULL;
	return nearest_advise(&nearest, error_new(ERR_USAGE, "'%s' has no member '%s'",
						  name_of(walk->btf, walk->type->name_off), name));
}

static void list_symbols(const struct btf *btf, const struct btf_type *type, struct buf *out)
{
	/* Readers take the field as unsigned. */
	uint64_t mask = UINT64_MAX >> (64 - 8 * type->size);

	for (uint32_t i = 0; i < btf_vlen(type); i++) {
		bool is_wide = btf_is_enum64(type);
		uint64_t value = is_wide ? btf_enum64_value(&btf_enum64(type)[i])
					 : (uint64_t)btf_enum(type)[i].val;

		buf_printf(out, ", { 0x%" PRIx64 ", \"%s\" }", value & mask,
			   name_of(btf, is_wide ? btf_enum64(type)[i].name_off
						: btf_enum(type)[i].name_off));
	}
}

/* The name of the kernel's type for a pointer to @id, or an array of it, if that is text. */
static const char *string_type(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);
	bool is_user = false;

	/* Not through typedefs: u8 is for bytes. */
	for (; btf_is_mod(type); type = btf__type_by_id(btf, type->type))
		is_user |= !strcmp(name_of(btf, type->name_off), "user");

	const char *name = name_of(btf, type->name_off);
	bool is_const = btf_is_const(btf__type_by_id(btf, id));

	if (strcmp(name, "char") && !(is_const && !strcmp(name, "unsigned char")))
		return NULL;
	/* Few compilers mark __user, but "string" tells by the address where it can. */
	return is_user ? "ustring" : "string";
}

static struct error *choose_number(struct walk *walk, const char *name)
{
	const struct btf_type *type = walk->type;
	struct probe_fetch *fetch = walk->fetch;
	uint32_t bits = 8 * size_of(walk->btf, type);
	char sign = 'x';

	if (btf_is_array(type) || bits < 8 || bits > 64 || (bits & (bits - 1)))
		return error_new(ERR_USAGE,
				 "'%s' is neither a number nor a string; choose a member with "
				 "'->', or give a type, as in %s:x64",
				 name, name);
	if (btf_is_int(type))
		sign = btf_int_encoding(type) & BTF_INT_SIGNED ? 's' : 'u';
	if (btf_is_any_enum(type))
		sign = btf_kflag(type) ? 's' : 'u';
	if (btf_is_any_enum(type) && btf_vlen(type) <= MOST_SYMBOLS)
		list_symbols(walk->btf, type, &fetch->symbols);
	snprintf(fetch->type, sizeof(fetch->type), "%c%" PRIu32, sign, bits);
	if (!walk->bit_count)
		return NULL;

	uint32_t shift = walk->bit_offset % bits;

	if (shift + walk->bit_count > bits)
		return error_new(ERR_UNSUPPORTED, "the bit field '%s' lies across two words", name);
	walk->bit_offset -= shift;
	fetch->signed_bits = sign == 's' ? walk->bit_count : 0;
	if (btf__endianness(walk->btf) == BTF_BIG_ENDIAN)
		shift = bits - shift - walk->bit_count;
	snprintf(fetch->type, sizeof(fetch->type), "b%" PRIu32 "@%" PRIu32 "/%" PRIu32,
		 walk->bit_count, shift, bits);
	return NULL;
}

static struct error *show_prototype(const struct prototype *prototype, struct error *err)
{
	auto_buf struct buf text = { 0 };

	if (err)
		prototype_print(prototype, true, &text);
	return error_advise(err, "the function is %s", buf_string(&text));
}

struct error *prototype_fetch(const struct prototype *prototype, bool is_return,
			      const struct probe_argument *argument, struct probe_fetch *fetch)
{
	struct walk walk = { prototype->btf, prototype->type, fetch };
	const char *type = argument->type, *name = argument->root;

	TRY(show_prototype(prototype, is_return ? start_at_result(prototype, &walk)
						: start_at_parameter(prototype, argument, &walk)));
	for (size_t i = 0; i < argument->member_count; i++) {
		name = argument->members[i];
		TRY(enter_member(&walk, name));
	}
	if (type && walk.bit_count)
		return error_new(ERR_USAGE, "'%s' is a bit field; leave out its type", name);

	bool is_array = btf_is_array(walk.type);

	if (!type && (is_array || btf_is_ptr(walk.type)))
		type = string_type(walk.btf,
				   is_array ? btf_array(walk.type)->type : walk.type->type);
	if (type)
		snprintf(fetch->type, sizeof(fetch->type), "%s", type);
	else
		TRY(choose_number(&walk, name));
	if (walk.is_in_memory)
		probe_fetch_follow(fetch, walk.bit_offset / 8);
	if (strstr(fetch->type, "string") && !is_array)
		probe_fetch_follow(fetch, 0);
	return NULL;
}

#else

struct error *prototypes_find(struct prototypes *prototypes, const char *module,
			      const char *function, const struct prototype **out)
{
	(void)module, (void)function;
	*out = NULL;
	return btf_read_kernel(BTF_DIRECTORY, &prototypes->kernel);
}

/* There is never a prototype to call these with. */

void prototype_print(const struct prototype *prototype, bool with_result, struct buf *out)
{
	(void)prototype, (void)with_result, (void)out;
}

const char *prototype_parameter(const struct prototype *prototype, size_t index)
{
	(void)prototype, (void)index;
	return NULL;
}

bool prototype_is_buffer(const struct prototype *prototype, size_t index)
{
	(void)prototype, (void)index;
	return false;
}

bool prototype_returns_value(const struct prototype *prototype)
{
	return prototype;
}

struct error *prototype_fetch(const struct prototype *prototype, bool is_return,
			      const struct probe_argument *argument, struct probe_fetch *fetch)
{
	(void)prototype, (void)is_return, (void)argument, (void)fetch;
	return btf_read_kernel(BTF_DIRECTORY, &(struct btf *){ NULL });
}

#endif

void prototypes_release(struct prototypes *prototypes)
{
#ifdef HAVE_LIBBPF
	array_for_each(btf, &prototypes->modules)
		btf__free(*btf);
	btf__free(prototypes->kernel);
#endif
	free((void *)prototypes->modules.items);
	strmap_release(&prototypes->by_name);
	arena_release(&prototypes->arena);
}
