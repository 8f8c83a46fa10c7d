// SPDX-License-Identifier: MIT
#include "event/user-names.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define MOST_NAMES (1024 * 1024)
#define LONGEST_NAME 1024

static int compare_names(const void *left, const void *right)
{
	const struct user_name *a = left, *b = right;

	if (a->pid != b->pid)
		return a->pid < b->pid ? -1 : 1;
	return (a->address > b->address) - (a->address < b->address);
}

static bool take_number(char **at, int base, uint64_t *value)
{
	if (!isxdigit((unsigned char)**at))
		return false;
	*value = strtoull(*at, at, base);
	return *(*at)++ == ' ';
}

static struct error *add_line(struct user_names *names, char *at, const char *end)
{
	uint64_t pid, address;

	if (!take_number(&at, 10, &pid) || !take_number(&at, 16, &address) || pid > INT32_MAX ||
	    at >= end || end - at > LONGEST_NAME)
		return NULL;
	return array_append(&names->list,
			    (struct user_name){ address, at, end - at, (int32_t)pid });
}

struct error *user_names_parse(struct user_names *names, const struct trace_option *option)
{
	if (!option)
		return NULL;

	char *at = option->data, *end = at + option->size;

	for (char *newline;
	     names->list.count < MOST_NAMES && (newline = memchr(at, '\n', end - at));
	     at = newline + 1)
		TRY(add_line(names, at, newline));
	if (names->list.count)
		qsort(names->list.items, names->list.count, sizeof(struct user_name),
		      compare_names);
	return NULL;
}

const struct user_name *user_names_find(const struct user_names *names, int32_t pid,
					uint64_t address)
{
	const struct user_name key = { .address = address, .pid = pid };

	if (!names->list.count)
		return NULL;
	return bsearch(&key, names->list.items, names->list.count, sizeof(key), compare_names);
}

void user_names_encode(int32_t pid, uint64_t address, const char *name, struct buf *out)
{
	buf_printf(out, "%" PRId32 " %" PRIx64 " %s\n", pid, address, name);
}
