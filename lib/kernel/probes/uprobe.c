// SPDX-License-Identifier: MIT
/*
 * --uprobe and --uretprobe: from a name to probes. The name is a symbol, or failing that a C++ or
 * Rust name or a glob. Each function that matches gets an event, with a site for each copy of it.
 */
#include <fnmatch.h>

#include "base/demangle.h"
#include "base/words.h"
#include "kernel/probes/definition.h"

#define MOST_COPIES 1024

/* A symbol under each name that a user may give it. */
struct function_names {
	struct buf symbol;    /* _ZNK4shop4Cart5totalEi */
	struct buf name;      /* shop::Cart::total */
	struct buf signature; /* shop::Cart::total(int) const */
	struct buf scratch;
};

enum match_rule {
	MATCH_SYMBOL,
	MATCH_EMPTY_SIGNATURE, /* the spec's "()" belongs to the name */
	MATCH_NAME,
	MATCH_GLOB,
};

static void names_release(struct function_names *names)
{
	buf_release(&names->symbol);
	buf_release(&names->name);
	buf_release(&names->signature);
	buf_release(&names->scratch);
}

static struct error *read_names(const struct binary_symbols *symbols, bool demangles,
				struct function_names *names)
{
	names->symbol.len = names->name.len = names->signature.len = 0;
	buf_append(&names->symbol, symbols->at.name, symbols->name_len);

	const char *symbol = buf_string(&names->symbol);

	if (!demangles || !demangle(symbol, DEMANGLE_NAME, &names->name))
		buf_puts(&names->name, symbol);
	if (!demangles || !demangle(symbol, DEMANGLE_SIGNATURE, &names->signature))
		buf_puts(&names->signature, symbol);
	return buf_check(&names->symbol) ?: buf_check(&names->name) ?: buf_check(&names->signature);
}

/* Skips spaces, and tags such as "[abi:cxx11]", which the source does not show. */
static const char *skip_unwritten(const char *text)
{
	for (;;) {
		text += strspn(text, " ");
		if (!has_prefix(text, "[abi:") || !strchr(text, ']'))
			return text;
		text = strchr(text, ']') + 1;
	}
}

/* If @text starts with @typed, returns the rest of it. */
static const char *after_typed(const char *text, const char *typed)
{
	for (;; text++, typed++) {
		text = skip_unwritten(text);
		typed = skip_unwritten(typed);
		if (!*typed)
			return text;
		if (*text != *typed)
			return NULL;
	}
}

/* "Stack<int>::push[abi:cxx11]<long>" becomes "Stack::push". */
static const char *without_templates(const char *name, struct buf *out)
{
	size_t depth = 0;

	out->len = 0;
	for (const char *at = name; *at; at++) {
		if (!depth && has_prefix(at, "operator") && ispunct((unsigned char)at[8]) &&
		    at[8] != '_') {
			size_t len = strcspn(at, " :");

			buf_append(out, at, len);
			at += len - 1;
		} else if (has_prefix(at, "[abi:") && strchr(at, ']')) {
			at = strchr(at, ']');
		} else if (*at == '<' || (*at == '>' && depth)) {
			depth += *at == '<' ? 1 : -1;
		} else if (!depth) {
			buf_putc(out, *at);
		}
	}
	return buf_string(out);
}

static bool is_typed(const char *text, const char *typed)
{
	const char *rest = after_typed(text, typed);

	return rest && !*rest;
}

static bool matches_name(struct function_names *names, const char *typed)
{
	const char *rest = after_typed(buf_string(&names->signature), typed);
	const char *name = buf_string(&names->name);

	/* A signature may leave out what follows its parameters, such as "const". */
	if (rest && (!*rest || (strchr(typed, ')') && !strchr(rest, ':'))))
		return true;
	if (has_prefix(name, "(anonymous namespace)::") && *typed != '(')
		name += strlen("(anonymous namespace)::");
	return is_typed(name, typed) || is_typed(without_templates(name, &names->scratch), typed);
}

static bool matches(struct function_names *names, const char *typed, enum match_rule rule)
{
	const char *rest;

	switch (rule) {
	case MATCH_SYMBOL:
		return !strcmp(buf_string(&names->symbol), typed);
	case MATCH_EMPTY_SIGNATURE:
		rest = after_typed(buf_string(&names->signature), typed);
		return rest && has_prefix(rest, "()") && !strchr(rest, ':');
	case MATCH_NAME:
		return matches_name(names, typed);
	default:
		/* Letters in a mangled symbol would match by chance: "*Ei", or "_*". */
		return !fnmatch(typed, buf_string(&names->name), 0) ||
		       (strchr(typed, '(') && !fnmatch(typed, buf_string(&names->signature), 0)) ||
		       (has_prefix(typed, "_Z") && !fnmatch(typed, buf_string(&names->symbol), 0));
	}
}

/* Aliases, such as malloc and __libc_malloc, are one function. */
static bool has_site(const struct probe_definition *definition, uint64_t offset)
{
	array_for_each(probe, &definition->probes->list)
		array_for_each(site, &probe->sites)
			if (probe->spec == definition->spec && site->offset == offset)
				return true;
	return false;
}

static struct error *add_function(struct probe_definition *definition,
				  const struct binary_symbols *symbols,
				  struct function_names *names, enum match_rule rule)
{
	auto_probe_fields struct probe_fields fields = { 0 };
	struct probe *probe = NULL;
	uint64_t offset;

	TRY(binary_code_offset(&definition->binary, symbols->at.symbol.st_value, &offset));
	if (has_site(definition, offset))
		return NULL;
	/* A function that was asked for by its symbol is shown by its signature too. */
	TRY(read_names(symbols, true, names));

	const char *signature = buf_string(&names->signature);

	array_for_each(known, &definition->probes->list)
		if (known->spec == definition->spec && !strcmp(known->function, signature))
			probe = known;
	if (!probe)
		TRY(probe_create(definition,
				 rule == MATCH_SYMBOL ? buf_string(&names->symbol)
						      : without_templates(buf_string(&names->name),
									  &names->scratch),
				 signature, &probe));
	if (probe->sites.count == MOST_COPIES)
		return error_new(ERR_LIMIT, "%s has more than %d symbols of that name",
				 definition->binary.path, MOST_COPIES);
	TRY(probe_fields_of_function(definition, rule == MATCH_EMPTY_SIGNATURE, &fields));
	if (rule != MATCH_SYMBOL && definition->spec->argument_count &&
	    (strstr(buf_string(&names->symbol), ".isra") ||
	     strstr(buf_string(&names->symbol), ".constprop") ||
	     strstr(buf_string(&names->symbol), ".part")))
		notify(definition->notifier, NOTICE_WARNING,
		       "%s is a copy that the compiler has changed, so its arguments may differ",
		       signature);
	return probe_add_user_site(definition, probe, offset, 0, &fields);
}

/* A glob passes over a function that cannot be probed, where a name is refused. */
static struct error *take_match(struct probe_definition *definition,
				const struct binary_symbols *symbols, struct function_names *names,
				enum match_rule rule)
{
	const char *name = buf_string(&names->symbol);

	/* The rarely run part of a function, which it jumps to. */
	if (rule != MATCH_SYMBOL && strstr(name, ".cold"))
		return NULL;

	auto_error struct error *err = binary_check_probe(&definition->binary, definition->spec,
							  name, &symbols->at.symbol);

	if (!err)
		return add_function(definition, symbols, names, rule);
	if (rule != MATCH_GLOB)
		return take_ptr(&err);
	if (!definition->skipped)
		definition->skipped = take_ptr(&err);
	return NULL;
}

static struct error *add_matches(struct probe_definition *definition, enum match_rule rule)
{
	__attribute__((cleanup(names_release))) struct function_names names = { 0 };
	struct binary_symbols symbols = binary_symbols(&definition->binary);

	while (binary_next_symbol(&symbols)) {
		if (!symbol_is_code(&symbols.at.symbol))
			continue;
		TRY(read_names(&symbols, rule != MATCH_SYMBOL, &names));
		if (matches(&names, definition->spec->function, rule))
			TRY(take_match(definition, &symbols, &names, rule));
	}
	return buf_check(&names.scratch);
}

struct error *uprobe_plan(struct probe_definition *definition)
{
	const struct probe_spec *spec = definition->spec;
	bool is_glob = strpbrk(spec->function, "*?[");

	for (enum match_rule rule = MATCH_SYMBOL; rule <= MATCH_GLOB; rule++) {
		if (rule == MATCH_EMPTY_SIGNATURE &&
		    (!spec->has_list || spec->argument_count || spec->wants_all))
			continue;
		if (rule != MATCH_GLOB || is_glob)
			TRY(add_matches(definition, rule));
		if (definition->probe_count)
			break;
	}
	if (!definition->probe_count)
		return take_ptr(&definition->skipped)
			       ?: binary_explain_absence(&definition->binary, spec->function);
	if (definition->skipped)
		notify(definition->notifier, NOTICE_WARNING,
		       "'%s' leaves out functions that cannot be probed; for one, %s",
		       spec->function, error_message(definition->skipped));
	return NULL;
}
