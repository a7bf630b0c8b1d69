from repro_matrix.cli import main

main()
