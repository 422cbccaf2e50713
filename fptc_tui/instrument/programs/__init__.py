"""The kinds of program that can be run beside a plain script: modules, commands and notebooks."""
