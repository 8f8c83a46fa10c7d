// SPDX-License-Identifier: MIT
#include "event/previous-boot.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/lines.h"
#include "base/words.h"
#include "event/symbols.h"

#define DELTA_LABEL "text delta:"
#define KERNEL_NAME "[kernel]"
/* The kernel has room for a few hundred. */
#define MAX_MODULES 1024
/* The kernel allows a few bytes less. */
#define MAX_MODULE_NAME 64
/* A module's code has its last page to itself, and no architecture has smaller pages. */
#define SMALLEST_PAGE 4096

/* The part of the kernel's image that lay from @first to @last, after a move by @shift. */
struct span {
	uint64_t shift, first, last;
};

struct old_module {
	const char *name;
	uint64_t first, last; /* of its code then; just its start, if it is not loaded now */
	uint64_t shift;
	const struct symbol *symbols, *end; /* of its code now */
};

struct restoration {
	struct symbols *symbols;
	const struct symbol *all, *end;
	struct span spans[2]; /* in order */
	size_t span_count;
	struct buf info; /* the modules' names point into it */
	ARRAY(struct old_module) modules;
};

static void restoration_release(struct restoration *r)
{
	symbols_free(r->symbols);
	buf_release(&r->info);
	free(r->modules.items);
}

static bool parse_delta(const char *info, int64_t *delta)
{
	if (!has_prefix(info, DELTA_LABEL))
		return false;
	*delta = strtoll(info + strlen(DELTA_LABEL), NULL, 10);
	return true;
}

enum boot_origin boot_origin_of(const char *info)
{
	int64_t delta;

	if (parse_delta(info, &delta))
		return delta ? BOOT_PREVIOUS : BOOT_UNMOVED;
	return !*info || *info == '#' ? BOOT_CURRENT : BOOT_PREVIOUS;
}

static uint64_t address_of(const struct restoration *r, const char *name)
{
	for (const struct symbol *symbol = r->all; symbol < r->end; symbol++)
		if (!symbol->module && !strcmp(symbol->name, name))
			return symbol->address;
	return 0;
}

/* What takes an address of the kernel's image from the later boot to the previous one. */
static bool find_shift(const struct restoration *r, const char *info, uint64_t *shift)
{
	int64_t delta;
	char *name;

	if (parse_delta(info, &delta)) {
		*shift = -(uint64_t)delta;
		return true;
	}

	uint64_t then = strtoull(info, &name, 16), now = address_of(r, "_text");

	*shift = then - now;
	return then && now && has_prefix(name, "\t" KERNEL_NAME);
}

static void place_kernel(struct restoration *r, const struct previous_boot *boot)
{
	struct span now = { .first = address_of(r, "_text") ?: address_of(r, "_stext") };
	uint64_t shift;

	for (const struct symbol *symbol = r->all; symbol < r->end; symbol++)
		if (!symbol->module)
			now.last = symbol->address;
	if (!now.first || !find_shift(r, boot->info, &shift))
		return;

	struct span then = { shift, now.first + shift, now.last + shift };

	r->spans[r->span_count++] = then;
	if (!boot->is_mixed || !shift)
		return;

	/* An address that lay in both boots' images could be either's, so it gets no name. */
	struct span low = then.first < now.first ? then : now;
	struct span high = then.first < now.first ? now : then;

	r->spans[0] = (struct span){ low.shift, low.first, MIN(low.last, high.first - 1) };
	r->spans[1] = (struct span){ high.shift, MAX(high.first, low.last + 2), high.last };
	r->span_count = 2;
}

static const struct symbol *first_from(const struct restoration *r, uint64_t address)
{
	const struct symbol *low = r->all, *high = r->end;

	while (low < high) {
		const struct symbol *middle = low + (high - low) / 2;

		if (middle->address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_code_of(const struct symbol *symbol, const char *module)
{
	return symbol->module && strchr("tTwW", symbol->type) && !strcmp(symbol->module, module);
}

/*
 * Places each old copy of the module @name, whose code is at @now in the later boot. Only its code
 * moves as one piece: the kernel allocates a module's data apart from that.
 */
static void place_module(struct restoration *r, const char *name, uint64_t now)
{
	const struct symbol *first = first_from(r, now), *end = first;

	array_for_each(module, &r->modules) {
		if (module->symbols || strcmp(module->name, name))
			continue;
		while (end < r->end && is_code_of(end, name))
			end++;
		module->shift = module->first - now;
		module->symbols = first;
		module->end = end;
		if (end > first)
			module->last = (end[-1].address + module->shift) | (SMALLEST_PAGE - 1);
	}
}

static int compare_modules(const void *left, const void *right)
{
	const struct old_module *a = left, *b = right;

	if (a->first != b->first)
		return a->first < b->first ? -1 : 1;
	return strcmp(a->name, b->name);
}

static struct error *read_old_modules(struct restoration *r, const char *info)
{
	buf_puts(&r->info, info);

	struct lines lines = lines_of(&r->info);

	for (char *line, *name; (line = lines_next(&lines));) {
		uint64_t address = strtoull(line, &name, 16);

		if (!address || *name++ != '\t' || !*name || !strcmp(name, KERNEL_NAME) ||
		    strlen(name) > MAX_MODULE_NAME)
			continue;
		if (r->modules.count == MAX_MODULES)
			return error_new(ERR_LIMIT, "the previous boot has over %d modules",
					 MAX_MODULES);
		TRY(array_append(&r->modules, (struct old_module){ name, address, address }));
	}
	if (r->modules.count)
		qsort(r->modules.items, r->modules.count, sizeof(struct old_module),
		      compare_modules);
	return buf_check(&r->info);
}

/* From lines like "9p 90112 3 - Live 0xffffffffc0625000 (E)". */
static struct error *place_modules(struct restoration *r, const char *modules)
{
	auto_buf struct buf text = { 0 };
	size_t count = 0;

	buf_puts(&text, modules);

	struct lines lines = lines_of(&text);

	for (char *line; count++ < 4 * MAX_MODULES && (line = lines_next(&lines));) {
		const char *address = strstr(line, " 0x");
		uint64_t now = address ? strtoull(address, NULL, 16) : 0;

		*strchrnul(line, ' ') = '\0';
		if (now)
			place_module(r, line, now);
	}
	return buf_check(&text);
}

/* Unloaded modules stay in the kernel's list, so two of them may have had one address in turn. */
static bool is_ambiguous(const struct restoration *r, const struct old_module *module)
{
	array_for_each(other, &r->modules)
		if (other->first <= module->last && module->first <= other->last &&
		    compare_modules(module, other))
			return true;
	return false;
}

static void put_symbol(struct buf *out, const struct symbol *symbol, uint64_t shift)
{
	buf_printf(out, "%" PRIx64 " %c %s", symbol->address + shift, symbol->type, symbol->name);
	if (symbol->module)
		buf_printf(out, "\t[%s]", symbol->module);
	buf_putc(out, '\n');
}

/* Names that share an address are put back in the order of kallsyms, which parsing reversed. */
static void put_symbols(struct buf *out, const struct symbol *first, const struct symbol *end,
			uint64_t shift)
{
	for (const struct symbol *next = first; first < end; first = next) {
		while (next < end && next->address == first->address)
			next++;
		for (const struct symbol *alias = next; alias > first;)
			put_symbol(out, --alias, shift);
	}
}

static void put_gap(struct buf *out, uint64_t address)
{
	put_symbol(out, &(struct symbol){ address, SYMBOL_GAP, .type = 't' }, 0);
}

static void put_kernel(const struct restoration *r, const struct span *span, struct buf *out)
{
	const struct symbol *first = first_from(r, span->first - span->shift), *end = first;

	while (end < r->end && !end->module && end->address <= span->last - span->shift)
		end++;
	put_symbols(out, first, end, span->shift);
	put_gap(out, span->last + 1);
}

/* Adds none once @out has @most bytes. */
static void put_modules(const struct restoration *r, size_t most, struct buf *out,
			struct buf *missing)
{
	array_for_each(module, &r->modules) {
		if (module > r->modules.items && !compare_modules(module - 1, module))
			continue;
		if (missing && !module->symbols)
			buf_printf(missing, "%s%s", missing->len ? ", " : "", module->name);
		if (module->symbols == module->end || out->len >= most || out->failed ||
		    is_ambiguous(r, module))
			continue;
		put_symbols(out, module->symbols, module->end, module->shift);
		put_gap(out, module->last);
	}
}

/* A module's strings are left out: they are in its data, or are copies on the heap. */
static struct error *restore_strings(const struct restoration *r, struct buf *printk_formats)
{
	auto_buf struct buf text = *printk_formats;
	struct lines lines = lines_of(&text);

	*printk_formats = (struct buf){ 0 };
	for (char *line, *rest; (line = lines_next(&lines));) {
		uint64_t now = strtoull(line, &rest, 16);

		for (const struct span *span = r->spans; span < r->spans + r->span_count; span++) {
			uint64_t then = now + span->shift;

			if (then >= span->first && then <= span->last)
				buf_printf(printk_formats, "0x%" PRIx64 "%s\n", then, rest);
		}
	}
	return error_first(buf_check(&text), buf_check(printk_formats));
}

struct error *previous_boot_restore(const struct previous_boot *boot, struct buf *kallsyms,
				    struct buf *printk_formats, struct buf *missing)
{
	__attribute__((cleanup(restoration_release))) struct restoration r = { 0 };
	/* A file could otherwise list one large module at a thousand addresses. */
	size_t most = 2 * kallsyms->len + MiB;
	size_t count;

	TRY(symbols_parse(kallsyms, &r.symbols));
	r.all = symbols_list(r.symbols, &count);
	r.end = count ? r.all + count : r.all;
	if (count)
		place_kernel(&r, boot);
	TRY(restore_strings(&r, printk_formats));
	if (!r.span_count)
		return NULL;
	TRY(read_old_modules(&r, boot->info));
	TRY(place_modules(&r, boot->modules));
	for (size_t i = 0; i < r.span_count; i++)
		put_kernel(&r, &r.spans[i], kallsyms);
	put_modules(&r, most, kallsyms, missing);
	return buf_check(kallsyms);
}
