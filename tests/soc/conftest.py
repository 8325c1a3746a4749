import pytest

from tallyhawk_hw.soc.programs import Program


@pytest.fixture
def c_program(cross_compiler):
    """A program from the body of its main function."""

    def make(body, name="own"):
        return Program(name, None, f'#include "program.h"\nint main(void) {{ {body} }}'.encode())

    return make
