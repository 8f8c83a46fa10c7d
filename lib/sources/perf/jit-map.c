// SPDX-License-Identifier: MIT
#include "sources/perf/jit-map.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/scope.h"
#include "kernel/process.h"

#define LARGEST_MAP (64 * MiB)
#define MOST_LOOKUPS 262144

/* An address is compared with each function only once. */
struct lookup {
	uint32_t compared;
	uint32_t found; /* the function's index plus one, or 0 */
};

static bool take_number(char **at, uint64_t *value)
{
	if (!isxdigit((unsigned char)**at))
		return false;
	*value = strtoull(*at, at, 16);
	return *(*at)++ == ' ';
}

static struct error *add_line(struct jit_map *map, char *at, const char *end)
{
	struct jit_function function;

	if (!take_number(&at, &function.start) || !take_number(&at, &function.size) || at >= end)
		return NULL;
	function.name_at = at - map->text.data;
	function.name_len = end - at;
	return array_append(&map->functions, function);
}

/* Java writes its whole map anew each time it is asked. */
static bool was_only_appended_to(const struct jit_map *map, int fd)
{
	char tail[256];
	size_t len = MIN(map->text.len, sizeof(tail)), at = map->text.len - len;

	return !len || (pread(fd, tail, len, (off_t)at) == (ssize_t)len &&
			!memcmp(tail, map->text.data + at, len));
}

struct error *jit_map_read(struct jit_map *map, int fd, uint64_t size)
{
	if (!was_only_appended_to(map, fd))
		jit_map_release(map);
	size = MIN(size, LARGEST_MAP);
	if (size <= map->text.len)
		return NULL;

	char *at = buf_reserve(&map->text, size - map->text.len);

	if (!at)
		return error_nomem();

	ssize_t got = pread(fd, at, size - map->text.len, (off_t)map->text.len);
	const char *end = at + MAX(got, 0);

	for (char *newline; (newline = memchr(at, '\n', end - at)); at = newline + 1)
		TRY(add_line(map, at, newline));
	buf_commit(&map->text, at);
	return NULL;
}

/* A process in a container has its own /tmp, and knows itself by another id. */
static int open_map(struct jit_map *map, pid_t pid)
{
	auto_buf struct buf text = { 0 };
	struct stat status;

	error_free(read_file(AT_FDCWD, process_path(pid, "status").text, &text));

	const char *ids = strstr(buf_string(&text), "\nNSpid:");
	struct short_text root = process_path(pid, "root");

	if (!ids || access(root.text, F_OK) || stat(process_path(pid, "").text, &status))
		return open_regular_file(strf("/tmp/perf-%d.map", pid).text, O_NOFOLLOW);
	map->owner = status.st_uid;

	const char *last = strchrnul(ids + 1, '\n');

	while (isdigit((unsigned char)last[-1]))
		last--;
	return open_regular_file(
		strf("%s/tmp/perf-%ld.map", root.text, strtol(last, NULL, 10)).text, O_NOFOLLOW);
}

struct error *jit_map_update(struct jit_map *map, pid_t pid, uint64_t born_ns)
{
	auto_close int fd = open_map(map, pid);
	struct stat status;

	/* Anyone can put a file in /tmp. A file's time may be rounded down to the second. */
	if (fd < 0 || fstat(fd, &status) ||
	    (status.st_uid != map->owner && status.st_uid != geteuid()) ||
	    (uint64_t)status.st_mtime + 1 < born_ns / NSEC_PER_SEC)
		return NULL;
	return jit_map_read(map, fd, status.st_size);
}

static void forget_lookups(struct jit_map *map)
{
	map_release(&map->lookups);
	arena_release(&map->arena);
	map->lookups = (struct map){ 0 };
	map->arena = (struct arena){ 0 };
}

struct error *jit_map_find(struct jit_map *map, uint64_t address,
			   const struct jit_function **function)
{
	const struct jit_function *all = map->functions.items;
	struct lookup *lookup = map_get(&map->lookups, address);

	*function = NULL;
	if (!map->functions.count)
		return NULL;
	if (!lookup) {
		if (map->lookups.count == MOST_LOOKUPS)
			forget_lookups(map);
		lookup = arena_alloc(&map->arena, sizeof(*lookup));
		TRY(lookup ? map_put(&map->lookups, address, lookup) : error_nomem());
	}
	for (size_t i = map->functions.count; i > lookup->compared; i--) {
		if (address - all[i - 1].start < all[i - 1].size) {
			lookup->found = i;
			break;
		}
	}
	lookup->compared = map->functions.count;
	*function = lookup->found ? &all[lookup->found - 1] : NULL;
	return NULL;
}

void jit_map_release(struct jit_map *map)
{
	forget_lookups(map);
	buf_release(&map->text);
	free(map->functions.items);
	*map = (struct jit_map){ .owner = map->owner };
}
