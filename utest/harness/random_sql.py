# SPDX-License-Identifier: MIT
"""Random statements, each with one right answer, on the tables of test_query_plans.py."""
VALUES = ["null", "0", "1", "-1", "2", "7", "1.0", "1.5", "-0.5", "'1'", "'7'", "' 1'", "'1.5'",
          "'a'", "''", "x'31'", "1e30", "-1e30", "4294967297", "9007199254740993",
          "9007199254740992.0", "9223372036854775807", "'running'", "'RUNNING'", "150000",
          "150000.5", "'150000'", "(select 1)", "1 + 1", "cast('7' as integer)",
          "'a' collate nocase", "'a' collate rtrim", "'a' || char(0)", "0xffffffffffffffff",
          "0x8000000000000000", "18446744073709551615", "cast(7 as text)"]
TIMES = ["0", "2000", "4000", "9000.5", "20000", "3 * 1e4", "-2000"]
STATES = ["ts", "dur", "cpu", "pid", "state", "waker_pid"]
SOURCES = [
    ("e", ["ts", "cpu", "pid", "n", "word", "big"]),
    ("counter", ["ts", "cpu", "pid", "value"]),
    ("thread_state", STATES),
    ("(select * from thread_state where state = 'running')", STATES),
    ("(select * from thread_state where ts + dur > 9000 order by ts, pid, state limit 20)", STATES),
    ("runs", STATES),
    ("(select ts, dur, cpu, pid from thread_state where pid < 3 "
     "union all select ts, 3000, cpu, pid from e)", STATES[:4]),
    ("(select x.ts, y.dur, x.cpu, y.pid from e x left join thread_state y on y.ts = x.ts - 500)",
     STATES[:4]),
]
WITH = "with runs as (select * from thread_state where cpu < 2) "
JOINS = ["join", "cross join", "left join", "left join", "right join", "full join"]
ORDERS = ["=", "<", "<=", ">", ">="]


class RandomSql:
    """A scope is a list of aliases, each with its columns."""

    def __init__(self, chance):
        self.chance, self.pick, self.aliases = chance, chance.choice, 0

    def source(self):
        text, columns = self.pick(SOURCES[:3] if self.chance.random() < 0.6 else SOURCES)
        self.aliases += 1
        return f"{text} t{self.aliases}", (f"t{self.aliases}", columns)

    def column(self, scope):
        alias, columns = self.pick(scope)
        return f"{alias}.{self.pick(columns)}"

    def value(self, scope):
        column = self.column(scope)
        return self.pick([column, column, self.pick(VALUES), self.pick(VALUES), f"+{column}",
                          f"{column} collate nocase"])

    def time(self, scope):
        alias, columns = self.pick(scope)
        end = f"{alias}.ts + {alias}.dur" if "dur" in columns else f"{alias}.ts"
        return self.pick([f"{alias}.ts", end, end, f"({end})", self.pick(TIMES),
                          f"{alias}.ts + {self.pick(TIMES)}"])

    def comparison(self, own, scope):
        column, order = self.column(own), self.pick(ORDERS)
        alias, columns = self.pick(scope)
        name = column.split(".")[1]
        difference = f"{self.pick(scope)[0]}.ts - {alias}.ts"
        return self.pick([
            f"{column} {self.pick(['=', 'is'])} {alias}.{name if name in columns else 'cpu'}",
            f"{column} {self.pick([*ORDERS, '=', 'is', 'is not', '!='])} {self.value(scope)}",
            f"{self.value(scope)} {order} {column}",
            f"{column} in ({', '.join(self.value(scope) for _ in range(3))})",
            f"{column} {self.pick(['is null', 'is not null'])}",
            f"({column}, {self.column(own)}) {order} ({self.value(scope)}, {self.value(scope)})",
            f"{self.time(own)} {order} {self.time(scope)}",
            f"{self.time(scope)} {order} {self.time(scope)}",
            f"{self.time(scope)} {order} {self.pick(TIMES)}",
            f"{self.time(scope)} between {self.time(own)} and {self.time(scope)}",
            f"{self.pick([difference, f'abs({difference})'])} {order} {self.pick(TIMES)}"])

    def subquery(self, scope):
        text, inner = self.source()
        rest = f"from {text} where {self.comparison([inner], self.pick([[inner], scope]))}"
        one, other = self.column([inner]), self.column([inner])
        collation = self.pick(["", "", " collate nocase", " collate rtrim"])
        return self.pick([
            f"exists (select 1 {rest})",
            f"{self.column(scope)} in (select {one}{collation} {rest})",
            f"({self.column(scope)}, {self.column(scope)}) in "
            f"(select {one}{collation}, {other} {rest})",
            f"{self.column(scope)} >= (select {self.pick(['min', 'max'])}({one}) {rest})",
            f"{self.column(scope)} is (select {one} {rest} order by 1 {self.direction()} limit 1)"])

    def condition(self, own, scope):
        def part():
            if self.chance.random() < 0.15:
                return self.subquery(scope)
            return self.comparison(own, scope)

        return self.pick(["{}", "{}", "{}", "{} and {}", "{} and {}", "{} or {}", "not {}",
                          "{} and ({} or {})", "({}) is not 1"]).format(part(), part(), part())

    def direction(self):
        return self.pick(["", "", "desc", "desc", "nulls last", "desc nulls first"])

    def statement(self):
        self.aliases = 0
        text, first = self.source()
        scope = [first]
        for _ in range(self.pick([0, 1, 1, 1, 2])):
            source, joined = self.source()
            scope.append(joined)
            text += f" {self.pick(JOINS)} {source} on {self.condition([joined], scope)}"
        if len(scope) == 1 or self.chance.random() < 0.5:
            text += f" where {self.condition(scope, scope)}"
        one, other = self.column(scope), self.column(scope)
        order = f"order by 1 {self.direction()}, 2 {self.direction()}"
        # A column of unsigned numbers prints as such, and is signed in an expression.
        shown = ", ".join(f"+{name}" if "big" in name else name for name in (one, other))
        sums = "count(*), " + ", ".join(f"total({alias}.ts)" for alias, _ in scope)
        return WITH + self.pick([
            f"select {sums} from {text}",
            f"select {shown}, {sums} from {text} group by {one}, {other}",
            f"select {shown}, {sums} from {text} group by 1, 2 {order}",
            f"select distinct {shown} from {text}",
            f"select {shown} from {text} {order} limit 9 offset {self.pick([0, 2])}"])
