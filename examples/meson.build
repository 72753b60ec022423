foreach name : ['count', 'filter', 'selfie', 'stacks']
  executable(name, name + '.c', dependencies: public_dependency)
endforeach
