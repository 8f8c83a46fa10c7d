// SPDX-License-Identifier: MIT
#include "kernel/probes/probe.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/io.h"
#include "base/lines.h"
#include "format/soft-names.h"
#include "kernel/probes/definition.h"
#include "kernel/probes/functions.h"
#include "kernel/setting.h"

#define KPROBES "kprobe_events"
#define UPROBES "uprobe_events"
/* Leaves room in an event's name for "__return" and a number. */
#define LONGEST_STEM 50
/* Calls that may await their return at once. The kernel's default is as few as 10. */
#define RETURNS_AWAITED 2048

void probe_definition_release(struct probe_definition *definition)
{
	binary_close(&definition->binary);
	error_free(definition->skipped);
}

static struct probe *find_named(const struct probes *probes, const char *name)
{
	array_for_each(probe, &probes->list)
		if (!strcmp(probe->name, name))
			return probe;
	return NULL;
}

/* A second definition under one name would join the first. */
static void choose_name(const struct probes *probes, const char *function, struct probe *probe)
{
	char stem[LONGEST_STEM + sizeof(PROBE_RETURN_SUFFIX)];
	struct short_text name;

	snprintf(stem, sizeof(stem), "%.*s%s", LONGEST_STEM, function,
		 probe->spec->kind.is_return ? PROBE_RETURN_SUFFIX : "");
	for (char *at = stem; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	/* The kernel takes no digit there. */
	if (isdigit((unsigned char)*stem))
		*stem = '_';
	name = strf("%s", stem);
	for (int number = 2; find_named(probes, name.text); number++)
		name = strf("%s_%d", stem, number);
	memcpy(probe->name, name.text, MIN(strlen(name.text), sizeof(probe->name) - 1));
}

struct error *probe_create(struct probe_definition *definition, const char *stem,
			   const char *function, struct probe **out)
{
	struct probes *probes = definition->probes;

	function = arena_string(&probes->strings, function, strlen(function));
	*out = function ? array_push(&probes->list) : NULL;
	if (!*out)
		return error_nomem();
	(*out)->spec = definition->spec;
	(*out)->function = function;
	choose_name(probes, stem, *out);
	if (definition->probe_count++ == PROBE_MOST_MATCHES)
		return error_new(ERR_LIMIT,
				 "it has more than %d matches; choose fewer, with the help of "
				 "'flyrec list --%s FILE'",
				 PROBE_MOST_MATCHES,
				 definition->spec->kind.is_usdt ? "usdt" : "uprobes");
	return NULL;
}

/* The first site gives the probe its fields, and leaves @fields empty. */
static struct error *add_site(struct probes *probes, struct probe *probe, const char *place,
			      uint64_t offset, struct probe_fields *fields)
{
	auto_buf struct buf text = { 0 };

	buf_printf(&text, "%s%s", place, buf_string(&fields->fetches));
	TRY(buf_check(&text));

	struct probe_site site = { arena_string(&probes->strings, text.data, text.len), offset };

	if (!probe->sites.count) {
		probe->fields = *fields;
		*fields = (struct probe_fields){ 0 };
	}
	return site.text ? array_append(&probe->sites, site) : error_nomem();
}

struct error *probe_add_user_site(struct probe_definition *definition, struct probe *probe,
				  uint64_t offset, uint64_t semaphore, struct probe_fields *fields)
{
	/* By descriptor: it is the file that was read, and the kernel takes no space in a path. */
	struct short_text place =
		strf("/proc/self/fd/%d:0x%" PRIx64 "%s", definition->binary.fd, offset,
		     semaphore ? strf("(0x%" PRIx64 ")", semaphore).text : "");

	/* An older kernel lets each definition replace the one before. */
	if (probe->sites.count && !strstr(definition->syntax, "Create/append/"))
		return error_new(ERR_UNSUPPORTED,
				 "%s is in several places; one probe of several needs Linux 5.4",
				 probe->function);
	probe->device = definition->binary.status.st_dev;
	probe->inode = definition->binary.status.st_ino;
	return add_site(definition->probes, probe, place.text, offset, fields);
}

static bool needs_prototype(const struct probe_spec *spec)
{
	for (size_t i = 0; i < spec->argument_count; i++)
		if (spec->arguments[i].member_count ||
		    (!spec->kind.is_return && !probe_argument_position(&spec->arguments[i])))
			return true;
	return spec->wants_all && !spec->kind.is_return;
}

static struct error *find_prototype(const struct tracing *tracing,
				    struct probe_definition *definition)
{
	const struct probe_spec *spec = definition->spec;

	if (!spec->argument_count && !spec->wants_all && !spec->kind.is_return)
		return NULL;

	auto_error struct error *err = prototypes_find(&definition->probes->prototypes, spec->place,
						       spec->function, &definition->prototype);

	if (err && error_kind(err) != ERR_UNSUPPORTED)
		return take_ptr(&err);
	if (definition->prototype || !needs_prototype(spec))
		return NULL;
	if (!err)
		TRY(probe_functions_explain(tracing, spec));
	return error_advise(err ? take_ptr(&err)
				: error_new(ERR_USAGE, "BTF does not describe %s", spec->function),
			    "give its arguments by position, as in (arg1:s32, path=arg2:string)");
}

static struct error *plan_kprobe(const struct tracing *tracing, struct probe_definition *definition)
{
	const struct probe_spec *spec = definition->spec;
	auto_probe_fields struct probe_fields fields = { 0 };
	const char *module = spec->place;
	struct probe *probe;

	/* The kernel would take any name, and wait for the module. */
	if (module && !setting_exists(AT_FDCWD, strf("/sys/module/%s/initstate", module).text))
		return error_new(
			ERR_USAGE,
			"no module named %s is loaded; load it, or if it is built in, give "
			"the function alone",
			module);
	TRY(find_prototype(tracing, definition));
	TRY(probe_fields_of_function(definition, false, &fields));
	TRY(probe_create(definition, spec->function, spec->function, &probe));
	return add_site(
		definition->probes, probe,
		strf("%s%s%s", module ? module : "", module ? ":" : "", spec->function).text, 0,
		&fields);
}

static struct error *plan_in_binary(struct probe_definition *definition)
{
	const struct probe_spec *spec = definition->spec;
	struct binary *binary = &definition->binary;

	TRY(binary_open(binary, spec->place));
	if (strcmp(binary->path, spec->place))
		notify(definition->notifier, NOTICE_INFO, "%s is %s", spec->place, binary->path);
	TRY(spec->kind.is_usdt ? usdt_plan(definition) : uprobe_plan(definition));
	return array_append(&definition->probes->descriptors, take_fd(&binary->fd));
}

static const char *file_of(struct probe_kind kind)
{
	return kind.is_user ? UPROBES : KPROBES;
}

struct error *probes_plan(struct probes *probes, const struct tracing *tracing,
			  const struct probe_spec *spec)
{
	__attribute__((cleanup(probe_definition_release))) struct probe_definition definition = {
		.probes = probes,
		.spec = spec,
		.notifier = tracing->notifier,
		.binary = BINARY_CLOSED,
	};
	auto_buf struct buf syntax = { 0 };

	if (!setting_exists(tracing->dir, file_of(spec->kind)))
		return error_new(ERR_UNSUPPORTED,
				 "this kernel has no such probes; that needs CONFIG_%s",
				 spec->kind.is_user ? "UPROBE_EVENTS" : "KPROBE_EVENTS");
	TRY(read_file(tracing->dir, "README", &syntax));
	definition.syntax = buf_string(&syntax);
	TRY(buf_check(&syntax));
	return spec->kind.is_user ? plan_in_binary(&definition) : plan_kprobe(tracing, &definition);
}

static bool is_same_function(const struct probe *a, const struct probe *b)
{
	const char *a_module = a->spec->place, *b_module = b->spec->place;

	if (a->spec->kind.is_user != b->spec->kind.is_user)
		return false;
	if (a->spec->kind.is_user)
		return a->device == b->device && a->inode == b->inode &&
		       a->sites.count == b->sites.count &&
		       a->sites.items->offset == b->sites.items->offset;
	return !strcmp(a->function, b->function) &&
	       (!a_module || !b_module || !strcmp(a_module, b_module));
}

static bool has_pair(const struct probes *probes, const struct probe *of_function)
{
	array_for_each(probe, &probes->list)
		if (probe->stack_field && is_same_function(probe, of_function))
			return true;
	return false;
}

bool probes_pair(struct probes *probes, struct probe_end entries, struct probe_end returns)
{
	if (entries.spec->kind.is_return || entries.spec->kind.is_usdt ||
	    !returns.spec->kind.is_return)
		return true;
	array_for_each(entry, &probes->list) {
		if (entry->spec != entries.spec || has_pair(probes, entry))
			continue;
		array_for_each(exit, &probes->list) {
			if (exit->spec != returns.spec || !is_same_function(entry, exit))
				continue;
			/* One call's entry and a later one's return would look like a long call. */
			if (entries.is_filtered && returns.is_filtered)
				return false;
			entry->stack_field = returns.is_filtered ? PROBE_FILTERED_STACK_FIELD
								 : PROBE_STACK_FIELD;
			exit->stack_field = PROBE_STACK_FIELD;
			/* The two may have been asked for by different aliases. */
			exit->function = entry->function;
		}
	}
	return true;
}

static struct error *explain_refusal(const struct tracing *tracing, const struct probe_spec *spec,
				     struct error *err)
{
	if (!err || spec->kind.is_user)
		return err;
	if (strstr(error_message(err), "not unique"))
		return error_advise(err, "several functions have this name, so write "
					 "MODULE:FUNCTION, or probe a caller");
	if (strstr(error_message(err), "Failed to register"))
		err = error_advise(err, "kprobes may depend on this function, so probe a caller");
	return error_first(probe_functions_explain(tracing, spec), err);
}

static struct error *define(struct tracing *tracing, const struct probe *probe)
{
	struct short_text event = strf("%s/%s", event_own_system(tracing).text, probe->name);
	struct probe_kind kind = probe->spec->kind;

	TRY(journal_note_commands(tracing->journal, file_of(kind), strf("-:%s", event.text).text));
	array_for_each(site, &probe->sites) {
		auto_buf struct buf line = { 0 };

		buf_putc(&line, kind.is_return ? 'r' : 'p');
		if (kind.is_return && !kind.is_user)
			buf_printf(&line, "%d", RETURNS_AWAITED);
		buf_printf(&line, ":%s %s", event.text, site->text);
		if (probe->stack_field)
			buf_printf(&line, " %s=$stack:%s", probe->stack_field, PROBE_ADDRESS_TYPE);
		TRY(buf_check(&line));
		TRY(explain_refusal(
			tracing, probe->spec,
			command_append(tracing->dir, file_of(kind), buf_string(&line))));
	}
	return NULL;
}

struct error *probes_define(const struct probes *probes, struct tracing *tracing,
			    const struct probe_spec *spec)
{
	array_for_each(probe, &probes->list)
		if (probe->spec == spec)
			TRY(define(tracing, probe));
	return NULL;
}

void probes_settle(struct probes *probes)
{
	prototypes_release(&probes->prototypes);
	probes->prototypes = (struct prototypes){ 0 };
	array_for_each(fd, &probes->descriptors)
		fd_leave_scope(fd);
	probes->descriptors.count = 0;
}

void probes_release(struct probes *probes)
{
	array_for_each(probe, &probes->list) {
		probe_fields_release(&probe->fields);
		free(probe->sites.items);
	}
	free(probes->list.items);
	probes_settle(probes);
	free(probes->descriptors.items);
	arena_release(&probes->strings);
}

const struct probe *probes_find(const struct probes *probes, const struct tracing *tracing,
				const struct event_name *event)
{
	const struct probe *probe = find_named(probes, event->name);

	return probe && !strcmp(event->system, event_own_system(tracing).text) ? probe : NULL;
}

/* Whether the event's name does not tell the function, as it cannot for an overload. */
static bool needs_label(const struct probe *probe)
{
	const char *suffix = probe->spec->kind.is_return ? PROBE_RETURN_SUFFIX : "";

	if (probe->spec->kind.is_usdt ||
	    !strcmp(probe->name, strf("%s%s", probe->function, suffix).text))
		return false;
	return probe->stack_field || strcmp(probe->function, probe->spec->function) ||
	       strpbrk(probe->function, ":(");
}

static void put_label(const char *function, struct buf *out)
{
	buf_puts(out, ", \"");
	for (const unsigned char *at = (const unsigned char *)function; *at; at++)
		buf_putc(out, *at < ' ' || *at == '"' || *at == '\\' ? '?' : (char)*at);
	buf_putc(out, '"');
}

struct error *probe_read_format(const struct probe *probe, const struct tracing *tracing,
				struct buf *out)
{
	struct short_text system = event_own_system(tracing);
	struct event_name event = { system.text, probe->name };
	bool is_return = probe->spec->kind.is_return;

	TRY(read_file(tracing->dir, event_file(&event, "format").text, out));

	const char *text = buf_string(out), *print = strstr(text, "\nprint fmt: ");

	if (!print)
		return buf_check(out);
	out->len = print - text;
	buf_puts(out, is_return ? "\nprint fmt: \"(%lx <- %lx)" : "\nprint fmt: \"(%lx)");
	buf_append(out, probe->fields.print_text.data, probe->fields.print_text.len);
	if (needs_label(probe))
		buf_puts(out, " function=\\\"%s\\\"");
	buf_puts(out,
		 is_return ? "\", REC->__probe_func, REC->__probe_ret_ip" : "\", REC->__probe_ip");
	buf_append(out, probe->fields.print_values.data, probe->fields.print_values.len);
	if (needs_label(probe))
		put_label(probe->function, out);
	buf_putc(out, '\n');
	return buf_check(out);
}

static bool has_kprobes(const struct probes *probes)
{
	array_for_each(probe, &probes->list)
		if (!probe->spec->kind.is_user)
			return true;
	return false;
}

/* The profile names no systems, but is in the order of the definitions. */
struct error *probes_count_misses(struct probes *probes, const struct tracing *tracing)
{
	auto_buf struct buf definitions = { 0 };
	auto_buf struct buf profile = { 0 };

	if (!has_kprobes(probes))
		return NULL;
	array_for_each(probe, &probes->list)
		probe->new_misses = 0;
	TRY(setting_read_optional(tracing->dir, KPROBES, &definitions));
	TRY(setting_read_optional(tracing->dir, "kprobe_profile", &profile));

	struct lines defined = lines_of(&definitions), counted = lines_of(&profile);
	struct short_text system = event_own_system(tracing);

	for (char *definition, *counts;
	     (definition = lines_next(&defined)) && (counts = lines_next(&counted));) {
		const char *name = strtok_r(NULL, " ", &counts);
		const char *hits = strtok_r(NULL, " ", &counts);
		struct probe *probe = hits ? find_named(probes, name) : NULL;

		if (!probe || !strstr(definition, strf(":%s/%s ", system.text, name).text))
			continue;
		probe->new_misses = strtoull(counts, NULL, 10) - probe->misses;
		probe->misses += probe->new_misses;
	}
	return NULL;
}
