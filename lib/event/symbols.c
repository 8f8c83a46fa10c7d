// SPDX-License-Identifier: MIT
#include "event/symbols.h"

#include <stdatomic.h>

#include "base/array.h"
#include "base/lines.h"
#include "base/map.h"

#define RECENT_BITS 14

struct symbols {
	struct buf text; /* the names point into it */
	ARRAY(struct symbol) list;
	/*
	 * Recent answers, by a hash of the address: index << 1, plus 1 if it was the symbol's very
	 * address. Each is checked before use, so threads may overwrite one another's.
	 */
	_Atomic uint32_t recent[1 << RECENT_BITS];
};

static int hex_digit(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	c |= 0x20;
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* "ffffffffc0478000 t name\t[module]". By hand, since sscanf() would take most of a short run. */
static bool parse_line(char *line, struct symbol *symbol)
{
	char *at = line;

	*symbol = (struct symbol){ 0 };
	for (int digit; (digit = hex_digit(*at)) >= 0; at++)
		symbol->address = symbol->address << 4 | digit;
	if (at == line || at[0] != ' ' || !at[1] || at[2] != ' ')
		return false;

	char type = at[1], *name = at + 3, *end = strchrnul(name, '\t');

	if (end[0] && end[1] == '[') {
		symbol->module = end + 2;
		*strchrnul(end, ']') = '\0';
	}
	*end = '\0';
	symbol->type = type;
	symbol->name = name;
	symbol->name_len = end - name;
	/* Absolute symbols are per-CPU offsets, and Arm's $a and $d only mark kinds of content. */
	return *name && *name != '$' && type != 'A' && type != 'a';
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (a->name > b->name) - (a->name < b->name);
}

/* The kernel's own symbols come in order, and before the modules', which do not. */
static void sort_symbols(struct symbol *list, size_t count)
{
	size_t sorted = 1;
	uint64_t lowest = UINT64_MAX;

	while (sorted < count && list[sorted - 1].address <= list[sorted].address)
		sorted++;
	if (sorted >= count)
		return;
	for (size_t i = sorted; i < count; i++)
		lowest = MIN(lowest, list[i].address);
	while (sorted && list[sorted - 1].address > lowest)
		sorted--;
	qsort(list + sorted, count - sorted, sizeof(*list), compare_symbols);
}

/*
 * Which of several names for one address trace-cmd prints depends on their order: the last first.
 */
static void reverse_aliases(struct symbol *list, size_t count)
{
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1; end < count && list[end].address == list[first].address;)
			end++;
		for (size_t low = first, high = end - 1; low < high; low++, high--)
			SWAP(list[low], list[high]);
	}
}

struct error *symbols_parse(struct buf *kallsyms, struct symbols **out)
{
	struct symbols *symbols = calloc(1, sizeof(*symbols));
	struct lines lines = lines_of(kallsyms);
	struct symbol symbol;

	if (!symbols || kallsyms->failed) {
		free(symbols);
		return error_nomem();
	}
	symbols->text = *kallsyms;
	*kallsyms = (struct buf){ 0 };
	for (char *line; (line = lines_next(&lines));) {
		if (!parse_line(line, &symbol))
			continue;

		struct symbol *last = array_push(&symbols->list);

		if (!last) {
			symbols_free(symbols);
			return error_nomem();
		}
		*last = symbol;
	}
	sort_symbols(symbols->list.items, symbols->list.count);
	reverse_aliases(symbols->list.items, symbols->list.count);
	*out = symbols;
	return NULL;
}

/* Of the names for one address, the last in the text comes first in the list. */
static void drop_replaced(struct symbols *symbols, const char *first_added)
{
	struct symbol *list = symbols->list.items;
	size_t kept = 0;

	array_for_each(symbol, &symbols->list)
		if (symbol->name >= first_added || !kept || list[kept - 1].name < first_added ||
		    list[kept - 1].address != symbol->address)
			list[kept++] = *symbol;
	symbols->list.count = kept;
}

struct error *symbols_parse_both(struct buf *kallsyms, const struct buf *added,
				 struct symbols **out)
{
	size_t own_len = kallsyms->len;

	if (!added)
		return symbols_parse(kallsyms, out);
	buf_putc(kallsyms, '\n');
	buf_append(kallsyms, added->data, added->len);
	TRY(symbols_parse(kallsyms, out));
	drop_replaced(*out, (*out)->text.data + own_len);
	return NULL;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	buf_release(&symbols->text);
	free(symbols->list.items);
	free(symbols);
}

static bool lies_inside(const struct symbols *symbols, size_t index, uint64_t address)
{
	const struct symbol *list = symbols->list.items;

	return index + 1 < symbols->list.count && list[index].address &&
	       list[index].address < address && address < list[index + 1].address;
}

/* Of several names for one address, this order of probes finds the one that trace-cmd does. */
static const struct symbol *search(const struct symbols *symbols, uint64_t address)
{
	const struct symbol *list = symbols->list.items;

	/* Address 0 is what kptr_restrict makes of every symbol's. */
	for (size_t low = 0, high = symbols->list.count; address && low < high;) {
		size_t middle = (low + high) / 2;

		if (address == list[middle].address || lies_inside(symbols, middle, address))
			return &list[middle];
		if (address < list[middle].address)
			high = middle;
		else
			low = middle + 1;
	}
	return NULL;
}

const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address)
{
	size_t hash = address * GOLDEN_RATIO >> (64 - RECENT_BITS);
	_Atomic uint32_t *slot = (_Atomic uint32_t *)&symbols->recent[hash];
	uint32_t recent = atomic_load_explicit(slot, memory_order_relaxed);
	const struct symbol *list = symbols->list.items;

	if (recent & 1 ? list[recent >> 1].address == address
		       : lies_inside(symbols, recent >> 1, address))
		return &list[recent >> 1];

	const struct symbol *symbol = search(symbols, address);

	if (!symbol || (*symbol->name == *SYMBOL_GAP && !strcmp(symbol->name, SYMBOL_GAP)))
		return NULL;
	atomic_store_explicit(slot, (symbol - list) << 1 | (symbol->address == address),
			      memory_order_relaxed);
	return symbol;
}

const struct symbol *symbols_list(const struct symbols *symbols, size_t *count)
{
	*count = symbols->list.count;
	return symbols->list.items;
}
