// SPDX-License-Identifier: MIT
/* A probe's fields: how the kernel fetches each, and how readers print it. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/words.h"
#include "kernel/features.h"
#include "kernel/probes/definition.h"

void probe_fetch_release(struct probe_fetch *fetch)
{
	buf_release(&fetch->place);
	buf_release(&fetch->symbols);
}

void probe_fields_release(struct probe_fields *fields)
{
	buf_release(&fields->names);
	buf_release(&fields->types);
	buf_release(&fields->fetches);
	buf_release(&fields->print_text);
	buf_release(&fields->print_values);
}

static void add_to_print_format(struct probe_fields *fields, const char *field,
				struct probe_fetch *fetch)
{
	const char *type = fetch->type, *conversion = "%u";
	bool is_string = strstr(type, "string");
	/* That of a bit field is the width of its word. */
	bool is_wide = !strcmp(strchr(type, '/') ? strchr(type, '/') + 1 : type + 1, "64");

	if (is_string)
		conversion = "\\\"%s\\\"";
	else if (fetch->symbols.len)
		conversion = "%s";
	else if (!strcmp(type, "symbol"))
		conversion = "%pS";
	else if (!strcmp(type, "s8") || !strcmp(type, "s16"))
		conversion = type[1] == '8' ? "%hhd" : "%hd";
	else if (*type == 's')
		conversion = is_wide ? "%lld" : "%d";
	else if (*type == 'x')
		conversion = is_wide ? "0x%llx" : "0x%x";
	else if (is_wide)
		conversion = "%llu";
	buf_printf(&fields->print_text, " %s=%s", field, conversion);
	if (fetch->symbols.len)
		buf_printf(&fields->print_values, ", __print_symbolic(REC->%s%s)", field,
			   buf_string(&fetch->symbols));
	else if (is_string)
		/* One that could be read has at least its NUL. */
		buf_printf(&fields->print_values,
			   ", __get_dynamic_array_len(%s) ? __get_str(%s) : \"(fault)\"", field,
			   field);
	else
		buf_printf(&fields->print_values, ", REC->%s", field);
}

static int kernel_machine(void)
{
	struct utsname system;

	uname(&system);
	return !strcmp(system.machine, "x86_64")    ? EM_X86_64
	       : !strcmp(system.machine, "aarch64") ? EM_AARCH64
						    : EM_NONE;
}

static struct error *locate_untyped(const struct probe_definition *definition,
				    unsigned int position, struct buf *place)
{
	struct probe_kind kind = definition->spec->kind;

	if (kind.is_return) {
		buf_puts(place, "$retval");
		return NULL;
	}
	/* x86 has this since Linux 4.20, and other architectures got it later. */
	if (!kind.is_user && strstr(definition->syntax, "$arg<N>")) {
		buf_printf(place, "$arg%u", position);
		return NULL;
	}

	const char *name = argument_register(
		kind.is_user ? binary_machine(&definition->binary) : kernel_machine(), position);

	if (!name)
		return error_new(ERR_UNSUPPORTED,
				 "arg%u is in no register that flyrec knows on this architecture",
				 position);
	buf_puts(place, name);
	return NULL;
}

static struct error *check_type(const struct probe_definition *definition, const char *type)
{
	if (!feature_needs(FEATURE_PROBE_TYPE, type) ||
	    strstr(definition->syntax, strf(" %s,", type).text))
		return NULL;
	return feature_advise(
		error_new(ERR_UNSUPPORTED, "this kernel's probes have no type '%s'", type),
		FEATURE_PROBE_TYPE, type);
}

static struct error *fetch_untyped(const struct probe_definition *definition,
				   const struct probe_argument *argument, struct probe_fetch *fetch)
{
	unsigned int position = probe_argument_position(argument);
	struct probe_kind kind = definition->spec->kind;

	if (argument->member_count || (!kind.is_return && !position))
		return error_new(ERR_USAGE,
				 "flyrec knows no types or names of a program's arguments; give "
				 "their positions, as in (arg1:s32, path=arg2:string)");
	TRY(locate_untyped(definition, position, &fetch->place));
	snprintf(fetch->type, sizeof(fetch->type), "%s",
		 argument->type ? argument->type : PROBE_ADDRESS_TYPE);
	if (strstr(fetch->type, "string"))
		probe_fetch_follow(fetch, 0);
	return NULL;
}

struct error *probe_fields_add(const struct probe_definition *definition,
			       const struct probe_argument *argument, struct probe_fetch *fetch,
			       struct probe_fields *fields)
{
	const char *field = argument->member_count ? argument->members[argument->member_count - 1]
						   : argument->root;

	field = argument->field ? argument->field : field;
	if (strlen(field) > PROBE_LONGEST_FIELD || words_have(buf_string(&fields->names), field))
		return error_new(ERR_USAGE,
				 "the field '%s' comes twice, or has more than %d characters; "
				 "name it, as in NAME=%s",
				 field, PROBE_LONGEST_FIELD, argument->root);
	TRY(check_type(definition, fetch->type));
	if (fetch->signed_bits)
		notify(definition->notifier, NOTICE_WARNING,
		       "the kernel reads the signed bit field '%s' as unsigned, so -1 is recorded as %" PRIu64,
		       field, UINT64_MAX >> (64 - fetch->signed_bits));
	buf_printf(&fields->names, " %s", field);
	buf_printf(&fields->types, " %s:%s", field, fetch->type);
	buf_printf(&fields->fetches, " %s=%s:%s", field, buf_string(&fetch->place), fetch->type);
	add_to_print_format(fields, field, fetch);

	const struct buf *const texts[] = { &fetch->place,	  &fetch->symbols,
					    &fields->names,	  &fields->types,
					    &fields->fetches,	  &fields->print_text,
					    &fields->print_values };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		TRY(buf_check(texts[i]));
	return NULL;
}

static struct error *add_argument(const struct probe_definition *definition,
				  const struct probe_argument *argument,
				  struct probe_fields *fields)
{
	auto_probe_fetch struct probe_fetch fetch = { 0 };
	bool is_return = definition->spec->kind.is_return;

	if (is_return && strcmp(argument->root, PROBE_RESULT))
		return error_new(ERR_USAGE,
				 "at the return there is only '" PROBE_RESULT
				 "'; record '%s' with a second probe, at the entry",
				 argument->root);
	if (definition->prototype)
		TRY(prototype_fetch(definition->prototype, is_return, argument, &fetch));
	else
		TRY(fetch_untyped(definition, argument, &fetch));
	return probe_fields_add(definition, argument, &fetch, fields);
}

static struct error *add_all_parameters(const struct probe_definition *definition,
					struct probe_fields *fields)
{
	const char *name;

	if (!definition->prototype)
		return add_argument(definition, &(struct probe_argument){ .root = "*" }, fields);
	for (size_t i = 0; (name = prototype_parameter(definition->prototype, i)); i++) {
		struct short_text position = strf("arg%zu", i + 1);
		struct probe_argument argument = {
			.root = *name ? name : position.text,
			.type = prototype_is_buffer(definition->prototype, i) ? PROBE_ADDRESS_TYPE
									      : NULL,
		};

		TRY(add_argument(definition, &argument, fields));
	}
	return NULL;
}

struct error *probe_fields_of_function(const struct probe_definition *definition, bool ignores_list,
				       struct probe_fields *fields)
{
	const struct probe_spec *spec = definition->spec;

	if (spec->kind.is_return && (spec->wants_all || !spec->has_list || ignores_list)) {
		if (!definition->prototype || prototype_returns_value(definition->prototype))
			TRY(add_argument(definition,
					 &(struct probe_argument){ .root = PROBE_RESULT }, fields));
	} else if (spec->wants_all) {
		TRY(add_all_parameters(definition, fields));
	}
	for (size_t i = 0; i < spec->argument_count; i++)
		TRY(add_argument(definition, &spec->arguments[i], fields));
	return NULL;
}
