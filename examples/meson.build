foreach name : ['count', 'filter', 'selfie']
  executable(name, name + '.c', dependencies: public_dependency)
endforeach
