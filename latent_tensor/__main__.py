"""`python -m latent_tensor` is the `latent-tensor` command."""

from latent_tensor.cli.main import main

raise SystemExit(main())
