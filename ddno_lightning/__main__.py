from ddno_lightning.cli import main

main()
