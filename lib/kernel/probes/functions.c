// SPDX-License-Identifier: MIT
#include "kernel/probes/functions.h"

#include <fcntl.h>

#include "base/lines.h"
#include "base/nearest.h"
#include "kernel/functions.h"
#include "kernel/inventory.h"
#include "kernel/probes/prototypes.h"
#include "kernel/setting.h"

static bool has_symbol(const char *function)
{
	auto_buf struct buf text = { 0 };

	error_free(setting_read_optional(AT_FDCWD, "/proc/kallsyms", &text));
	return strstr(buf_string(&text), strf(" %s\n", function).text) ||
	       strstr(buf_string(&text), strf(" %s\t", function).text);
}

struct error *probe_functions_explain(const struct tracing *tracing, const struct probe_spec *spec)
{
	const char *function = spec->function, *copy = NULL, *owner = NULL;
	struct nearest nearest = { .typed = function };
	auto_buf struct buf text = { 0 };
	size_t len = strlen(function);

	TRY(setting_read_optional(tracing->dir, "available_filter_functions", &text));
	if (!text.len)
		return NULL;

	struct lines lines = lines_of(&text);

	for (char *name; (name = lines_next(&lines));) {
		const char *module = function_cut_module(name);

		if (!strcmp(name, function) && (!spec->place || !strcmp(module, spec->place)))
			return NULL;
		if (!strcmp(name, function))
			owner = *module ? module : "the kernel itself";
		else if (!strncmp(name, function, len) && name[len] == '.')
			copy = name;
		nearest_offer(&nearest, name);
	}
	if (owner)
		return error_new(ERR_USAGE, "%s is in %s, not in %s", function, owner, spec->place);
	if (copy)
		return error_new(
			ERR_USAGE,
			"the compiler made %s into %s, whose arguments may differ; probe that",
			function, copy);
	if (has_symbol(function))
		return error_new(ERR_USAGE,
				 "%s is marked notrace, or is no function, so the kernel will not "
				 "probe it; probe a caller",
				 function);
	return nearest_advise(
		&nearest, error_new(ERR_USAGE,
				    "the kernel has no function '%s'; it may be inlined, or in a "
				    "module that is not loaded, and 'flyrec list --kprobes REGEX' "
				    "shows the others",
				    function));
}

struct error *probe_functions_list(const struct tracing *tracing, const char *pattern,
				   bool with_results, struct buf *out)
{
	__attribute__((cleanup(prototypes_release))) struct prototypes prototypes = { 0 };
	auto_buf struct buf text = { 0 };
	bool has_btf = true;

	TRY(inventory_functions(tracing, pattern, &text));

	struct lines lines = lines_of(&text);

	for (char *name; (name = lines_next(&lines));) {
		const char *module = function_cut_module(name);
		const struct prototype *prototype = NULL;
		struct error *err =
			has_btf ? prototypes_find(&prototypes, module, name, &prototype) : NULL;

		has_btf &= !err;
		warn_if_failed(tracing->notifier, error_advise(err, "only names are shown"));
		/* Where a weak function was, before another took its name. */
		if (strstr(name, "__ftrace_invalid_address__"))
			continue;
		if (prototype)
			prototype_print(prototype, with_results, out);
		else
			buf_puts(out, name);
		if (*module)
			buf_printf(out, " [%s]", module);
		buf_putc(out, '\n');
	}
	return buf_check(&text);
}
