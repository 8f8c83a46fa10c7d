// SPDX-License-Identifier: MIT
#include "base/demangle.h"
#include "unit.h"

#ifdef HAVE_LIBIBERTY

TEST(symbols_of_cpp_and_rust_are_demangled)
{
	static const struct {
		const char *symbol, *name, *signature;
	} cases[] = {
		{ "_ZNK4shop4Cart5totalEi", "shop::Cart::total", "shop::Cart::total(int) const" },
		{ "_Znwm@@GLIBCXX_3.4", "operator new", "operator new(unsigned long)" },
		{ "_Z3maxIiET_S0_S0_", "max<int>", "max<int>(int, int)" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write",
		  "core::fmt::write" },
		{ "_RNvCs1234_4shop5total", "shop::total", "shop::total" },
		{ "main", "", "" },
		{ "_ZN4shop", "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_buf struct buf name = { 0 }, signature = { 0 };

		CHECK(demangle(cases[i].symbol, DEMANGLE_NAME, &name) == !!*cases[i].name);
		demangle(cases[i].symbol, DEMANGLE_SIGNATURE, &signature);
		CHECK(!strcmp(buf_string(&name), cases[i].name));
		CHECK(!strcmp(buf_string(&signature), cases[i].signature));
	}
}

TEST(a_symbol_that_doubles_at_each_step_is_cut)
{
	auto_buf struct buf symbol = { 0 }, name = { 0 };

	buf_puts(&symbol, "_Z1f1AIiiE");
	for (const char *step = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *step; step++)
		buf_printf(&symbol, "S_IS%c_S%c_E", *step, *step);
	CHECK(demangle(buf_string(&symbol), DEMANGLE_SIGNATURE, &name));
	CHECK(name.len == LONGEST_DEMANGLED + strlen("..."));
}

#endif
