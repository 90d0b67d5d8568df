"""A portable library on emulated x86 CPUs. It is a slow test, since the emulator is Debian's."""

import shutil
import unittest

from test_cross import DECODER, NETWORK, Emulators, decoder_arrays, network_arrays


class OlderX86(Emulators):
    @unittest.skipUnless(shutil.which("qemu-x86_64"), "conda-forge lacks it; Debian has qemu-user")
    def test_a_portable_library_takes_the_level_of_each_emulated_x86(self):
        def run(cpu, status=0):
            command = ("qemu-x86_64", "-cpu", cpu, "./program", "x.raw", "y.raw")
            # Before this, qemu warns of the system features that it lacks.
            return self.call(*command, status=status).splitlines()[-1]

        for model, arrays in ((NETWORK, network_arrays()), (DECODER, decoder_arrays())):
            self.build_portable(model, arrays)
            for cpu, level in (
                ("Nehalem", "x86-64-v2"),
                ("Haswell", "x86-64-v3"),
                # As when the operating system does not save the wide registers.
                ("Haswell,-xsave", "x86-64-v2"),
                ("EPYC-Milan", "x86-64-v3"),
                # Genoa's model number, since qemu cannot emulate its AVX-512.
                ("EPYC-Milan,model=17", "x86-64-v3+zen4"),
            ):
                self.assertEqual(run(cpu), level)
                self.check_result()
        self.assertIn("lacks popcnt, sse4.1, sse4.2", run("core2duo", status=1))


if __name__ == "__main__":
    unittest.main()
