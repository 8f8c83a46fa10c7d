// SPDX-License-Identifier: MIT
/*
 * --usdt: from a file's notes to probes. The kernel lets the sites of one event fetch their fields
 * from different places, but not with different types. Sites that differ so get an event each.
 */
#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/nearest.h"
#include "kernel/probes/definition.h"
#include "kernel/probes/usdt.h"

#define MOST_SITES 1024

struct usdt_site {
	const struct usdt_note *note;
	struct usdt_arguments arguments;
	uint64_t offset, semaphore;
};

struct usdt_sites {
	ARRAY(struct usdt_site) list;
};

static void sites_release(struct usdt_sites *sites)
{
	free(sites->list.items);
}

static bool is_same_probe(const struct usdt_note *a, const struct usdt_note *b)
{
	return !strcmp(a->provider, b->provider) && !strcmp(a->name, b->name);
}

static struct error *add_site(const struct probe_definition *definition,
			      const struct usdt_note *note, struct usdt_sites *sites)
{
	const struct binary *binary = &definition->binary;
	struct usdt_site site = { note };

	if (!binary_offset_of(binary, note->address, PF_X, &site.offset) ||
	    (note->semaphore && !binary_offset_of(binary, note->semaphore, PF_W, &site.semaphore)))
		return error_new(ERR_USAGE,
				 "%s lacks the code or the semaphore of %s, as a file of debugging "
				 "symbols does; give the file that runs",
				 binary->path, note->name);
	if (note->semaphore && !strstr(definition->syntax, "ref_ctr_offset"))
		return error_new(ERR_UNSUPPORTED, "%s has a semaphore, which needs Linux 4.20",
				 note->name);
	/* A linker that folds identical functions leaves a note for each. */
	array_for_each(known, &sites->list)
		if (known->offset == site.offset && is_same_probe(known->note, note))
			return NULL;
	if (sites->list.count == MOST_SITES)
		return error_new(ERR_LIMIT, "more than %d sites match", MOST_SITES);
	TRY(usdt_arguments_parse(note->arguments, binary_machine(binary), &site.arguments));
	return array_append(&sites->list, site);
}

static struct error *explain_absence(const struct probe_definition *definition,
				     const struct usdt_notes *notes)
{
	const struct probe_spec *spec = definition->spec;
	struct nearest nearest = { .typed = spec->function };
	const char *path = definition->binary.path;

	if (!notes->list.count)
		return error_new(ERR_USAGE,
				 "%s has no USDT probes; they may be in a library, which ldd names",
				 path);
	array_for_each(note, &notes->list) {
		if (!strcmp(note->name, spec->function))
			return error_new(ERR_USAGE, "the provider of %s is %s, not %s", note->name,
					 note->provider, spec->provider);
		nearest_offer(&nearest, note->name);
	}
	return nearest_advise(&nearest,
			      error_new(ERR_USAGE,
					"%s has no USDT probe %s:%s; 'flyrec list --usdt FILE' "
					"shows those it has",
					path, spec->provider, spec->function));
}

static bool holds(const struct usdt_argument *type, const struct usdt_argument *constant)
{
	uint64_t value = constant->number;

	if (type->is_float || constant->is_float || (constant->number < 0 && !type->is_signed))
		return false;
	if (constant->number < 0)
		return constant->is_signed && sign_extend(value, type->size) == constant->number;
	return value <= UINT64_MAX >> (64 - 8 * type->size + type->is_signed);
}

/* A literal is an int, whatever the other sites pass. It takes their type, to share their event. */
static void retype_constants(const struct usdt_sites *sites, struct usdt_site *site)
{
	for (size_t i = 0; i < site->arguments.count; i++) {
		struct usdt_argument *constant = &site->arguments.items[i];

		array_for_each(other, &sites->list) {
			const struct usdt_argument *model = &other->arguments.items[i];

			if (constant->location != USDT_CONSTANT)
				break;
			if (i >= other->arguments.count || model->location <= USDT_CONSTANT ||
			    !is_same_probe(other->note, site->note) || !holds(model, constant))
				continue;
			constant->size = model->size;
			constant->is_signed = model->is_signed;
			break;
		}
	}
}

/* Appends where the kernel finds @argument, or returns false. */
static bool locate(const struct probe_definition *definition, const struct usdt_site *site,
		   const struct usdt_argument *argument, struct buf *place)
{
	uint64_t address;

	switch (argument->location) {
	case USDT_CONSTANT:
		buf_printf(place, "\\%" PRId64, argument->number);
		return strstr(definition->syntax, "\\imm-value");
	case USDT_REGISTER:
		buf_puts(place, argument->base);
		return true;
	case USDT_MEMORY:
		buf_printf(place, "%+" PRId64 "(%s)", argument->number, argument->base);
		return true;
	case USDT_SYMBOL:
		if (!binary_find_variable(&definition->binary, argument->symbol,
					  argument->symbol_len, &address))
			return false;
		/* The kernel adds this to the site's address less the site's offset. */
		address += argument->number - site->note->address + site->offset;
		buf_printf(place, "@+%" PRId64, (int64_t)address);
		return true;
	default:
		return false;
	}
}

static struct error *choose_type(const struct usdt_argument *argument,
				 const struct probe_argument *asked, struct probe_fetch *fetch)
{
	const char *type = asked->type;
	bool is_number = type && isdigit((unsigned char)type[1]);

	snprintf(fetch->type, sizeof(fetch->type), "%.16s",
		 type ? type : usdt_argument_type(argument).text);
	if (!type)
		return NULL;
	if (argument->location != USDT_CONSTANT &&
	    (is_number ? strtoul(type + 1, NULL, 10) : 64) > 8 * argument->size)
		return error_new(ERR_USAGE, "%s has only %u bits, too few for the type %s",
				 asked->root, 8 * argument->size, type);
	if (strstr(type, "string"))
		probe_fetch_follow(fetch, 0);
	return NULL;
}

static struct error *add_argument(const struct probe_definition *definition,
				  const struct usdt_site *site, const struct probe_argument *asked,
				  struct probe_fields *fields)
{
	unsigned int position = probe_argument_position(asked);
	auto_probe_fetch struct probe_fetch fetch = { 0 };

	if (!position || position > site->arguments.count || asked->member_count)
		return error_new(ERR_USAGE,
				 "%s has %zu arguments; give their positions, as in "
				 "(arg1, path=arg2:string)",
				 site->note->name, site->arguments.count);

	const struct usdt_argument *argument = &site->arguments.items[position - 1];

	if (locate(definition, site, argument, &fetch.place)) {
		TRY(choose_type(argument, asked, &fetch));
		return probe_fields_add(definition, asked, &fetch, fields);
	}
	notify(definition->notifier, NOTICE_WARNING,
	       "%s:%s is recorded without %s at its site 0x%" PRIx64
	       ", since the kernel cannot fetch '%.*s'%s",
	       site->note->provider, site->note->name, asked->root, site->note->address,
	       (int)argument->len, argument->text,
	       argument->location == USDT_SYMBOL ? " unless the file has one symbol of that name"
						 : "");
	return NULL;
}

static struct error *add_arguments(const struct probe_definition *definition,
				   const struct usdt_site *site, struct probe_fields *fields)
{
	const struct probe_spec *spec = definition->spec;

	for (size_t i = 0; i < spec->argument_count; i++)
		TRY(add_argument(definition, site, &spec->arguments[i], fields));
	for (size_t i = 0; (!spec->has_list || spec->wants_all) && i < site->arguments.count; i++)
		TRY(add_argument(definition, site,
				 &(struct probe_argument){ .root = strf("arg%zu", i + 1).text },
				 fields));
	return NULL;
}

static struct error *plan_site(struct probe_definition *definition, const struct usdt_site *site)
{
	struct short_text label = strf("%s:%s", site->note->provider, site->note->name);
	auto_probe_fields struct probe_fields fields = { 0 };
	struct probe *probe = NULL;
	bool has_sibling = false;

	TRY(add_arguments(definition, site, &fields));
	array_for_each(known, &definition->probes->list) {
		if (known->spec != definition->spec || strcmp(known->function, label.text))
			continue;
		has_sibling = true;
		if (!strcmp(buf_string(&known->fields.types), buf_string(&fields.types)))
			probe = known;
	}
	if (probe)
		return probe_add_user_site(definition, probe, site->offset, site->semaphore,
					   &fields);
	TRY(probe_create(definition, site->note->name, label.text, &probe));
	if (has_sibling)
		notify(definition->notifier, NOTICE_WARNING,
		       "the sites of %s differ in their arguments, so some are the event %s",
		       label.text, probe->name);
	return probe_add_user_site(definition, probe, site->offset, site->semaphore, &fields);
}

struct error *usdt_plan(struct probe_definition *definition)
{
	__attribute__((cleanup(sites_release))) struct usdt_sites sites = { 0 };
	const struct probe_spec *spec = definition->spec;
	auto_usdt_notes struct usdt_notes notes = { 0 };

	TRY(usdt_notes_read(&definition->binary.file, &notes));
	array_for_each(note, &notes.list)
		if (!fnmatch(spec->provider, note->provider, 0) &&
		    !fnmatch(spec->function, note->name, 0))
			TRY(add_site(definition, note, &sites));
	if (!sites.list.count)
		return explain_absence(definition, &notes);
	array_for_each(site, &sites.list) {
		retype_constants(&sites, site);
		TRY(plan_site(definition, site));
	}
	return NULL;
}
