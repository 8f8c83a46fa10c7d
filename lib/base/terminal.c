#include "base/terminal.h"

#include <wchar.h>
#include <wctype.h>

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
