"""Reading and writing files. Import the module that you need: some of them load slow libraries."""
