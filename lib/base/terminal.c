#include "base/terminal.h"

#include <wchar.h>
#include <wctype.h>

#include "base/utf8.h"

void buf_append_for_terminal(struct buf *out, const char *text, size_t len)
{
	for (const char *end = text + len; text < end;) {
		mbstate_t state = { 0 };
		wchar_t c = 0;
		ssize_t size = mbrtowc(&c, text, end - text, &state);

		if (size > 0 && (iswprint(c) || c == L'\n' || c == L'\t')) {
			buf_append(out, text, size);
			text += size;
		} else {
			buf_printf(out, "\\x%02x", (unsigned char)*text++);
		}
	}
}

void buf_append_shell_word(struct buf *out, const char *word)
{
	static const char bare[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@%";
	auto_buf struct buf escaped = { 0 };
	size_t len = strlen(word);

	if (len && strspn(word, bare) == len) {
		buf_puts(out, word);
		return;
	}
	buf_append_visible(&escaped, word, len, "'\\");
	buf_printf(out, "%s'%s'", escaped.len == len ? "" : "$", buf_string(&escaped));
	out->failed |= escaped.failed;
}
