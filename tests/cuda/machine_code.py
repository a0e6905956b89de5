"""Follows one warp through a kernel's machine code, as far as its first load of data.

It knows only the integer instructions that decide branches there. Any other result is unknown, and
a branch on an unknown value is an error, so a count is never a guess.
"""

import operator
import re
from dataclasses import dataclass

LANES = 32
WORD = (1 << 32) - 1
INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:@(\S+) )?([A-Z][\w.]*) ?(.*?) ?;")
RELATIONS = {name.upper(): getattr(operator, name) for name in ["lt", "le", "eq", "ne", "ge", "gt"]}


@dataclass
class Instruction:
    guard: str
    name: str  # Without the U of an instruction that is uniform over the warp.
    modifiers: list[str]
    operands: list[str]


def parse(listing):
    """The instructions of one function that `cuobjdump -sass` has printed, by their addresses."""
    code = {}
    for address, guard, opcode, operands in INSTRUCTION.findall(listing):
        name, *modifiers = opcode.removeprefix("U").split(".")
        operands = operands.replace(".reuse", "").split(", ")
        code[int(address, 16)] = Instruction(guard or "PT", name, modifiers, operands)
    return code


def signed(word):
    return word - (word >> 31 << 32)


def look_up(table, a, b, c, bits):
    """Each bit of the result is the bit of `table` that those of a, b and c select."""
    rows = ((a >> i & 1) * 4 + (b >> i & 1) * 2 + (c >> i & 1) for i in range(bits))
    return sum((table >> row & 1) << i for i, row in enumerate(rows))


def is_predicate(operand):
    return re.fullmatch(r"!?U?P[T\d]", operand) is not None


def next_register(register):
    return re.sub(r"\d+", lambda number: str(int(number[0]) + 1), register)


class UnknownError(Exception):
    pass


class Lane:
    def __init__(self, constants, special):
        self.constants, self.registers = constants, dict(special)

    def constant(self, operand, size=4):
        offset = sum(map(self.read, re.fullmatch(r"c\[0x0\]\[(.*)\]", operand)[1].split("+")))
        return int.from_bytes(self.constants[offset & WORD :][:size], "little")

    def read(self, operand):
        if operand[0] in "-~!":
            value = self.read(operand[1:])
            return {"-": (value ^ WORD) + 1, "~": value ^ WORD, "!": value ^ 1}[operand[0]]
        if operand.startswith("0x"):
            return int(operand, 16)
        if operand.startswith("c[0x0]"):
            return self.constant(operand)
        if operand in ("RZ", "URZ", "SRZ", "PT", "UPT"):
            return int(operand.endswith("T"))
        value = self.registers.get(operand, 0)  # What was never written cannot matter.
        if value is None:
            raise UnknownError(operand)
        return value

    def compute(self, name, modifiers, sources):
        """The value of the instruction's first result, which may have 64 bits."""
        if name == "LDC":
            sizes = {"U8": 1, "U16": 2, "64": 8}
            return self.constant(sources[0], sizes[modifiers[0]] if modifiers else 4)
        values = [self.read(source) for source in sources]
        number = (lambda word: word) if "U32" in modifiers else signed
        match name, values:
            case (("MOV" | "S2R" | "S2UR" | "R2UR" | "CS2R"), [a, *_]):
                return a
            case (("IADD3" | "VIADD"), _):
                return sum(values)
            case "IMAD", [a, b, c] if "WIDE" in modifiers:
                return number(a) * number(b) + (self.read(next_register(sources[2])) << 32 | c)
            case "IMAD", [a, b, *addends] if "HI" not in modifiers:
                return a * b + sum(addends)
            case "LEA", [a, b, shift] if not modifiers:
                return (a << shift) + b
            case "LEA", [a, b, high, shift] if modifiers == ["HI"]:
                return ((high << 32 | a) << shift >> 32) + b
            case "LOP3", [a, b, c, table, _]:
                return look_up(table, a, b, c, 32)
            case "PLOP3", [a, b, c, table, _]:
                return look_up(table, a, b, c, 1)
            case "SEL", [a, b, first]:
                return a if first else b
            case (("IMNMX" | "VIMNMX"), [a, b, smaller]):
                return (min if smaller else max)(number(a), number(b))
            case "VIADDMNMX", [a, b, c, smaller] if "RELU" not in modifiers:
                return (min if smaller else max)(number(a + b & WORD), number(c))
            case "ISETP", [a, b, other]:
                holds = RELATIONS[modifiers[0]](number(a), number(b))
                return holds & other if "AND" in modifiers else holds | other
            case "SHF", [low, shift, high]:
                pair = (signed(high) if modifiers[1][0] == "S" else high) << 32 | low
                shift = min(shift, 64 if modifiers[1].endswith("64") else 32)
                pair = pair << shift if modifiers[0] == "L" else pair >> shift
                return pair >> 32 if "HI" in modifiers else pair
            case "PRMT", [a, selectors, b]:
                pair = (b << 32 | a).to_bytes(8, "little")
                choices = pair + bytes(0xFF * (byte >> 7) for byte in pair)  # and their signs
                return sum(choices[selectors >> 4 * i & 15] << 8 * i for i in range(4))
            case "BREV", [a]:
                return int(f"{a:032b}"[::-1], 2)
            case "FLO", [a] if a != 0:
                return 32 - a.bit_length() if "SH" in modifiers else a.bit_length() - 1
            case "POPC", [a]:
                return a.bit_count()
        raise UnknownError(name)


def step(instruction, lanes):
    name, modifiers, operands = instruction.name, instruction.modifiers, instruction.operands
    # The results come first: two predicates for a comparison, and otherwise one register with any
    # predicates around it.
    first = next((i for i, o in enumerate(operands) if not is_predicate(o)), len(operands))
    count = 2 if name in ("ISETP", "PLOP3", "VOTE", "VOTEU") else first + 1
    while name in ("IADD3", "LEA", "IMAD") and is_predicate(operands[count]):
        count += 1
    results, sources = operands[:count], operands[count:]
    main = results[0 if name in ("ISETP", "PLOP3") else first]
    wide = "64" in modifiers or "WIDE" in modifiers or name == "CS2R"

    def value_in(lane):
        if name == "SHFL" and modifiers == ["IDX"]:
            return lanes[lane.read(sources[1])].read(sources[0])
        if name.startswith("VOTE"):
            return sum(other.read(sources[0]) << i for i, other in enumerate(lanes))
        return lane.compute(name, modifiers, sources)

    changes = []
    for lane in lanes:
        change = dict.fromkeys(results + [next_register(main)] * wide)
        try:
            if not lane.read(instruction.guard):
                continue
            value = value_in(lane)
            change[main] = value & WORD
            if wide:
                change[next_register(main)] = value >> 32 & WORD
            if name == "LOP3" and first == 1:
                change[results[0]] = int(value != 0)
            if name == "IADD3":  # Its predicates are carries.
                change.update({p: int(value >> 32 > i) for i, p in enumerate(results[1:])})
        except UnknownError:
            pass
        changes.append((lane, change))
    for lane, change in changes:
        lane.registers.update(change)


def path_to_first_load(code, constants, block, warp):
    """The instructions that a warp runs, up to and with that load. None if it has nothing to move.

    `constants` is the kernel's constant bank, which holds its parameter.
    """
    special = ({"SR_CTAID.X": block, "SR_TID.X": warp * LANES + i} for i in range(LANES))
    lanes = [Lane(constants, registers) for registers in special]
    path, address = [], 0
    while True:
        instruction = code[address]
        path.append(instruction)
        address += 16
        if instruction.name in ("LD", "LDG"):
            return path
        if instruction.name in ("BRA", "EXIT"):
            conditions = [instruction.guard, *filter(is_predicate, instruction.operands)]
            (taken,) = {all(map(lane.read, conditions)) for lane in lanes}
            if taken and instruction.name == "EXIT":
                return None
            if taken:
                address = int(instruction.operands[-1], 16)
        elif instruction.name not in ("BSSY", "BSYNC", "WARPSYNC", "NOP", "BAR", "STL", "YIELD"):
            step(instruction, lanes)
