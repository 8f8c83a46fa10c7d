#include "base/notice.h"

#include <stdarg.h>
#include <stdio.h>

void notify(const struct notifier *notifier, enum notice_level level, const char *format, ...)
{
	char message[2048];
	va_list args;

	if (!notifier)
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	notifier->say(notifier->context, level, message);
}

void warn_if_failed(const struct notifier *notifier, struct error *err)
{
	if (err)
		notify(notifier, NOTICE_WARNING, "%s", error_message(err));
	error_free(err);
}
