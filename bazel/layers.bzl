"""Puts the sub-folders of a folder in a one-way order."""

def sluice_layers(name, layers, users):
    """Lets each sub-folder be used only by those after it, and by `users`.

    For a sub-folder `x` this defines the package group `:above_x`, which `x`
    takes as its default visibility.

    Args:
      name: The name of the package group that holds just the users.
      layers: A dict from each sub-folder, lowest first, to the public headers
        that it implements. Those stay in this folder, where users look for
        them, and only that sub-folder may list them in its `hdrs`.
      users: The packages outside this folder that may depend on it, in the
        syntax of `package_group`.
    """
    folder = "//" + native.package_name()
    native.package_group(name = name, packages = users)
    below = []
    for layer, public_headers in layers.items():
        native.package_group(
            name = "above_" + layer,
            packages = users + [folder + "/..."] + below,
        )
        below.append("-{}/{}/...".format(folder, layer))
        native.exports_files(
            public_headers,
            visibility = ["{}/{}:__pkg__".format(folder, layer)],
        )
