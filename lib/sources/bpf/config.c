#include <ctype.h>

#include "sources/bpf.h"

bool path_is_scriptlet(const char *path)
{
	const char *ending = strrchr(path, '.');

	return ending && (!strcmp(ending, ".c") || !strcmp(ending, ".o"));
}

struct error *scriptlet_config_add(struct scriptlet_config *config, const char *path)
{
	/* As with an event, to name it twice is to name it once. */
	array_for_each(other, &config->paths)
		if (!strcmp(*other, path))
			return NULL;

	const char **last = array_push(&config->paths);

	if (!last)
		return error_nomem();
	*last = path;
	return NULL;
}

static struct error *take_word(const char **text, struct buf *word)
{
	char quote = 0;

	for (word->len = 0; **text && (quote || !isspace((unsigned char)**text)); ++*text) {
		if (**text == quote)
			quote = 0;
		else if (!quote && strchr("'\"", **text))
			quote = **text;
		else
			buf_putc(word, **text);
	}
	return quote ? error_new(ERR_USAGE, "a %c is not closed", quote) : buf_check(word);
}

struct error *scriptlet_config_add_options(struct scriptlet_config *config, const char *text)
{
	auto_buf struct buf word = { 0 };

	while (*text) {
		TRY(take_word(&text, &word));
		text += *text != '\0';
		if (!word.len)
			continue;

		const char *copy = arena_string(&config->strings, word.data, word.len);
		const char **last = copy ? array_push(&config->clang_options) : NULL;

		if (!last)
			return error_nomem();
		*last = copy;
	}
	return NULL;
}

void scriptlet_config_release(struct scriptlet_config *config)
{
	free((void *)config->paths.items);
	free((void *)config->clang_options.items);
	arena_release(&config->strings);
}

#ifndef HAVE_LIBBPF

#define LACK "this flyrec was built without libbpf; install libbpf-dev and build it again"

struct error *scriptlet_source_create(const struct scriptlet_config *config, struct source **out)
{
	(void)out;
	return error_new(ERR_UNSUPPORTED, "%s: " LACK, config->paths.items[0]);
}

struct error *scriptlet_list_support(struct buf *out)
{
	buf_puts(out, "libbpf: no: " LACK "\n");
	return NULL;
}

#endif
