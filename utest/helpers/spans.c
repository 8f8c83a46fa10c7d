// SPDX-License-Identifier: MIT
/* Spans with values and with ids, for the tests. The argument chooses which. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <flyrec/annotate.h>

static void request(const char *url, int64_t number, useconds_t length)
{
	const struct flyrec_span_value values[] = {
		flyrec_text_value("url", url),
		flyrec_int_value("n", number),
		flyrec_real_value("load", 0.1),
		flyrec_bool_value("cached", 0),
	};

	flyrec_span_begin_with("request", values, 4);
	usleep(length);
	flyrec_span_end("request");
}

/* The second is within the first, which is therefore the slowest. */
static void with_values(void)
{
	const struct flyrec_span_value url =
		flyrec_text_value("url", "/<b>\"\\\033[2J\n\xff\xc3\xa9");

	flyrec_span_begin_with("request", &url, 1);
	request("/inner", INT64_MIN, 1000);
	flyrec_span_end("request");
	flyrec_span_begin("plain");
	flyrec_span_end("plain");
}

static void past_limits(void)
{
	struct flyrec_span_value values[11];
	char keys[11][100], text[2000] = "", controls[2000] = "";

	memset(text, 'x', sizeof(text) - 1);
	memset(controls, '\1', sizeof(controls) - 1);
	for (int i = 0; i < 11; i++) {
		snprintf(keys[i], sizeof(keys[i]), "%d%.90s", i, controls);
		values[i] = flyrec_text_value(keys[i], controls);
	}
	flyrec_async_begin_with("largest", UINT64_MAX, values, 11);
	flyrec_async_end("largest", UINT64_MAX);
	values[0] = flyrec_text_value(text, text);
	values[1] = flyrec_text_value(NULL, NULL);
	values[2] = flyrec_real_value("inf", INFINITY);
	values[3] = flyrec_real_value("whole", 2);
	flyrec_span_begin_with("odd", values, 4);
	flyrec_span_end("odd");
}

/* More than fills a ring, and more texts than a thread has labels. */
static void many(void)
{
	char url[100];

	for (int i = 0; i < 30000; i++) {
		const struct flyrec_span_value value = flyrec_text_value("url", url);

		snprintf(url, sizeof(url), "/%060d", i);
		flyrec_span_begin_with("request", &value, 1);
		flyrec_span_end("request");
	}
}

static void *finish_jobs(void *unused)
{
	flyrec_async_end("job", 2);
	flyrec_async_end("job", 3);
	flyrec_async_end("job", 99);
	usleep(1000);
	flyrec_async_end("job", 1);
	return unused;
}

static void *begin_jobs(void *unused)
{
	for (int id = 1; id <= 4; id++) {
		const struct flyrec_span_value value = flyrec_int_value("job", id);

		flyrec_async_begin_with(id < 4 ? "job" : "hung", id, &value, 1);
	}
	return unused;
}

static void in_thread(void *(*function)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, NULL) || pthread_join(thread, NULL))
		abort();
}

/* Meanwhile, another process uses one of the ids. */
static void across_threads(void)
{
	flyrec_span_begin("main");
	in_thread(begin_jobs);
	if (!fork()) {
		flyrec_async_begin("job", 1);
		flyrec_async_end("job", 1);
		_exit(0);
	}
	wait(NULL);
	in_thread(finish_jobs);
	flyrec_span_end("main");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} parts[] = { { "values", with_values },
		      { "limits", past_limits },
		      { "many", many },
		      { "async", across_threads } };

	for (size_t i = 0; argc == 2 && i < sizeof(parts) / sizeof(*parts); i++)
		if (!strcmp(argv[1], parts[i].name)) {
			parts[i].run();
			return 0;
		}
	return 2;
}
