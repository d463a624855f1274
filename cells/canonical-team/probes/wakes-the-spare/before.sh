touch spare-was-started
