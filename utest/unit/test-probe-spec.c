// SPDX-License-Identifier: MIT
#include "kernel/probes/spec.h"

#include "base/buf.h"
#include "unit.h"

static const struct probe_kind kernel = { 0 }, user = { .is_user = true };
static const struct probe_kind usdt = { .is_user = true, .is_usdt = true };

static const char *print_spec(const struct probe_spec *spec, struct buf *out)
{
	if (spec->place)
		buf_printf(out, "%s:", spec->place);
	if (spec->provider)
		buf_printf(out, "%s:", spec->provider);
	buf_printf(out, "%s(%s", spec->function, spec->wants_all ? "*" : "");
	for (size_t i = 0; i < spec->argument_count; i++) {
		const struct probe_argument *argument = &spec->arguments[i];

		buf_puts(out, i ? "," : "");
		if (argument->field)
			buf_printf(out, "%s=", argument->field);
		buf_puts(out, argument->root);
		for (size_t j = 0; j < argument->member_count; j++)
			buf_printf(out, "->%s", argument->members[j]);
		if (argument->type)
			buf_printf(out, ":%s", argument->type);
	}
	buf_putc(out, ')');
	return buf_string(out);
}

static void check_parse(const char *text, struct probe_kind kind, const char *want)
{
	scoped(probe_spec) struct probe_spec *spec = NULL;
	auto_buf struct buf printed = { 0 };

	CHECK_OK(probe_spec_parse(text, kind, &spec));
	CHECK_TEXT(print_spec(spec, &printed), want);
}

TEST(probe_spec_forms)
{
	struct probe_spec *spec;

	check_parse(" f ( a , n = b -> c : u8 ) \n", kernel, "f(a,n=b->c:u8)");
	check_parse("snd-pcm:f.isra.0( * )", kernel, "snd_pcm:f.isra.0(*)");
	check_parse("/a (b):c/d:f", user, "/a (b):c/d:f()");
	check_parse("/a:f(arg1:string)", user, "/a:f(arg1:string)");
	check_parse("f(a->b.c->d)", kernel, "f(a->b->c->d)");
	check_parse("/a:x.org/b-c.(*T).f", user, "/a:x.org/b-c.(*T).f()");
	check_parse("/a:b:shop:order(n=arg2)", usdt, "/a:b:shop:order(n=arg2)");
	check_parse("a:b::c[abi:cxx11](arg1)", user, "a:b::c[abi:cxx11](arg1)");
	check_parse("a:b::c(std::string const&)", user, "a:b::c(std::string const&)()");
	check_parse("a:b::c(void (*)(int))(ret)", user, "a:b::c(void (*)(int))(ret)");
	check_parse("a:b::operator()", user, "a:b::operator()()");
	CHECK_FAILS(probe_spec_parse("vfs_*", kernel, &spec), "-l PATTERN");
	CHECK_FAILS(probe_spec_parse("", kernel, &spec), "is missing");
	CHECK_FAILS(probe_spec_parse("f(a", kernel, &spec), "lacks its ')'");
	CHECK_FAILS(probe_spec_parse("f(int a)", kernel, &spec), "the name alone");
	CHECK_FAILS(probe_spec_parse("f(a:int)", kernel, &spec), "no type 'int'");
	CHECK_FAILS(probe_spec_parse("f\n-:g", kernel, &spec), "not the name of a module");
	CHECK_FAILS(probe_spec_parse("/bin/sh:main", kernel, &spec), "--uprobe");
	CHECK_FAILS(probe_spec_parse("main", user, &spec), "FILE:FUNCTION");
	CHECK_FAILS(probe_spec_parse("b::c", user, &spec), "FILE:FUNCTION");
	CHECK_FAILS(probe_spec_parse("/a:b", usdt, &spec), "FILE:PROVIDER:NAME");
	CHECK_FAILS(probe_spec_parse("f(a->a->a->a->a->a->a->a->a->a)", kernel, &spec), "at most");
}

/* What is accepted prints back to itself, and holds nothing that ends a word for the kernel. */
TEST(probe_spec_survives_mutation)
{
	size_t accepted = 0;

	for (int round = 0; round < 50000; round++) {
		char text[] = "mod:function(a, name=b->c->d:string, arg3:x64)";
		struct probe_kind kind = round % 2 ? user : kernel;
		scoped(probe_spec) struct probe_spec *spec = NULL;
		auto_buf struct buf printed = { 0 };

		unit_mutate(text, sizeof(text) - 1);

		auto_error struct error *err = probe_spec_parse(text, kind, &spec);

		if (err)
			continue;
		accepted++;
		print_spec(spec, &printed);
		check_parse(printed.data, kind, printed.data);
		CHECK(kind.is_user || !strpbrk(printed.data, " \t\n#;/"));
	}
	CHECK(accepted > 100);
}
